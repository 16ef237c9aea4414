"""An atlas of procedural textures. It contains no photographs.

Each texture generator returns a (TEXTURE_SIZE, TEXTURE_SIZE, 3) BGR image with a nominal range
of 0..1.
"""

import functools
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

TEXTURE_SIZE = 256
MIP_LEVEL_COUNT = 8
TEXTURES_PER_FAMILY = 24


def _generate_fractal_noise(
    rng: Generator, min_scale: int, max_scale: int, exponent: float
) -> np.ndarray:
    """Return tileable one-channel noise with mean 0 and standard deviation 1.

    It has detail from `min_scale` to `max_scale` texels, with an amplitude spectrum of
    1 / frequency**exponent.
    """
    frequency = np.hypot(np.fft.fftfreq(TEXTURE_SIZE)[:, None], np.fft.rfftfreq(TEXTURE_SIZE))
    frequency += 1 / max_scale
    spectrum = np.fft.rfft2(rng.normal(size=(TEXTURE_SIZE, TEXTURE_SIZE))) / frequency**exponent
    noise = np.fft.irfft2(spectrum * np.exp(-((frequency * min_scale) ** 2) / 4))
    return ((noise - noise.mean()) / noise.std())[..., None]


def _sample_color(rng: Generator) -> list[float]:
    return (rng.random() + rng.uniform(0, 0.45) * rng.normal(size=3)).clip(0.02, 1).tolist()


def _generate_grain(rng: Generator) -> np.ndarray:
    noise = _generate_fractal_noise(
        rng, min_scale=1, max_scale=128, exponent=rng.uniform(0.6, 1.5)
    )
    return 0.5 + noise * rng.uniform(0.12, 0.16, 3)


def _generate_speckles(rng: Generator) -> np.ndarray:
    """Generate carpet, terrazzo or gravel."""
    scale = int(rng.integers(2, 14))
    exponent = rng.uniform(0, 1)
    channel_count = rng.choice([1, 3])
    channels = [
        _generate_fractal_noise(rng, min_scale=scale, max_scale=4 * scale, exponent=exponent)
        for _ in range(channel_count)
    ]
    return 0.5 + 0.2 * np.dstack(channels) * np.ones(3)


def _generate_leaves(rng: Generator) -> np.ndarray:
    tint_noise = _generate_fractal_noise(rng, min_scale=4, max_scale=64, exponent=1)
    tint = 0.04 * tint_noise * rng.normal(size=3)
    noise = _generate_fractal_noise(rng, min_scale=3, max_scale=40, exponent=rng.uniform(0.7, 1.4))
    return 0.38 * np.exp(0.75 * noise) + tint


def _generate_wood(rng: Generator) -> np.ndarray:
    noise = _generate_fractal_noise(rng, min_scale=1, max_scale=64, exponent=0.8)
    streak_length = int(rng.integers(15, 60))
    streaks = cv2.blur(noise, (streak_length, 1))[..., None]
    plank_count = 8
    planks = np.repeat(rng.normal(size=plank_count), TEXTURE_SIZE // plank_count)[:, None, None]
    plank_contrast = rng.choice([0, 0.06])
    return 0.5 + (0.1 * streaks / streaks.std() + planks * plank_contrast) * np.ones(3)


def _generate_tiles(rng: Generator) -> np.ndarray:
    height = rng.choice([16, 32, 64])
    width = rng.choice([32, 64])
    odd_row_offset = rng.choice([0, width // 2])
    y, x = np.mgrid[:TEXTURE_SIZE, :TEXTURE_SIZE]
    x = (x + y // height % 2 * odd_row_offset) % TEXTURE_SIZE
    tile_brightness = 0.5 + rng.uniform(0.02, 0.15) * rng.normal(size=(16, 16))
    joint_brightness = rng.choice([0.15, 0.8])
    joint_mask = (y % height < 2) | (x % width < 2)
    brightness = np.where(joint_mask, joint_brightness, tile_brightness[y // height, x // width])
    return brightness[..., None] * 2 * (0.3 + 0.4 * _generate_grain(rng))


def _generate_windows(rng: Generator) -> np.ndarray:
    image = 0.35 + 0.3 * _generate_grain(rng)
    spacing = int(rng.choice([42, 64]))
    width, height = rng.integers(14, 38, 2).tolist()
    height += 8
    frame_color = _sample_color(rng)
    for y in range(10, TEXTURE_SIZE, 64):
        if rng.random() < 0.5:  # a ledge between two floors
            image[y - 8 : y - 5] *= rng.uniform(0.4, 1.4)
        for x in range(4, TEXTURE_SIZE - width, spacing):
            corners = (x, y), (x + width, y + height)
            glass_color = [rng.uniform(0.02, 0.25)] * 3
            cv2.rectangle(image, *corners, glass_color, cv2.FILLED)
            cv2.rectangle(image, *corners, frame_color, thickness=2)
            cv2.line(image, (x + width // 2, y), (x + width // 2, y + height), frame_color)
    return image


def _generate_stripes(rng: Generator) -> np.ndarray:
    period = rng.choice([16, 32, 64])
    stripe_mask = np.arange(TEXTURE_SIZE) % period < period * rng.uniform(0.2, 0.7)
    row_colors = np.where(stripe_mask[:, None, None], _sample_color(rng), _sample_color(rng))
    image = row_colors * (0.7 + 0.6 * _generate_grain(rng))
    is_horizontal = rng.random() < 0.3
    return image if is_horizontal else image.transpose(1, 0, 2)


def _generate_print(rng: Generator) -> np.ndarray:
    """Generate packaging, a poster or a patterned cloth."""
    image = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), _sample_color(rng))
    palette = [_sample_color(rng) for _ in range(5)] + [[1.0] * 3]
    shape_count = rng.integers(8, 60)
    for size in np.sort(rng.uniform(2, 10, shape_count) ** 2)[::-1]:
        x, y = rng.uniform(0, TEXTURE_SIZE, 2).astype(int).tolist()
        width, height = (rng.uniform(0.3, 1, 2) * size).astype(int).tolist()
        color = palette[rng.integers(len(palette))]
        selector = rng.random()
        if selector < 0.35:
            corners = (x - width, y - height // 2), (x + width, y + height // 2)
            cv2.rectangle(image, *corners, color, cv2.FILLED)
        elif selector < 0.6:
            angle = rng.uniform(0, 180)
            cv2.ellipse(image, (x, y), (width // 2, height // 2), angle, 0, 360, color, cv2.FILLED)
        else:  # imitation text, with random strokes as its glyphs
            for glyph_x in range(x - width, x + width, 3 + height // 3):
                points = rng.uniform(0, (2 + height / 4, 4 + height / 2), (4, 2)) + (glyph_x, y)
                cv2.polylines(image, [points.astype(np.int32)], False, color, 1 + height // 20)
    noise_amplitude = rng.uniform(0, 0.3)
    noise = _generate_fractal_noise(rng, min_scale=3, max_scale=32, exponent=1)
    noise_mask = _generate_fractal_noise(rng, min_scale=40, max_scale=128, exponent=2) > 0.3
    return image * (1 + noise_amplitude * noise * noise_mask)


TEXTURE_FAMILIES: dict[str, Callable[[Generator], np.ndarray]] = {
    'grain': _generate_grain,
    'leaves': _generate_leaves,
    'wood': _generate_wood,
    'tiles': _generate_tiles,
    'windows': _generate_windows,
    'stripes': _generate_stripes,
    'print': _generate_print,
    'speckles': _generate_speckles,
}


def sample_texture_index(rng: Generator, families: list[str]) -> int:
    """Return the atlas index of a random texture from one of `families`."""
    family_index = list(TEXTURE_FAMILIES).index(families[rng.integers(len(families))])
    return family_index * TEXTURES_PER_FAMILY + int(rng.integers(TEXTURES_PER_FAMILY))


@functools.cache
def get_texture_atlas() -> np.ndarray:
    """Return all textures as a (texture count, 2 * TEXTURE_SIZE, TEXTURE_SIZE, 3) uint8 array.

    The mip levels of a texture are stacked vertically, with the full resolution at the top.
    """
    rng = np.random.default_rng(0)
    generators = [
        generator for generator in TEXTURE_FAMILIES.values() for _ in range(TEXTURES_PER_FAMILY)
    ]
    atlas = np.zeros((len(generators), 2 * TEXTURE_SIZE, TEXTURE_SIZE, 3), np.uint8)
    for texture_index, generate_texture in enumerate(generators):
        image = np.ascontiguousarray((255 * generate_texture(rng)).clip(0, 255), np.uint8)
        for level in range(MIP_LEVEL_COUNT):
            level_size = TEXTURE_SIZE >> level
            first_row = 2 * (TEXTURE_SIZE - level_size)
            atlas[texture_index, first_row : first_row + level_size, :level_size] = cv2.resize(
                image, (level_size, level_size), interpolation=cv2.INTER_AREA
            )
    return atlas
