"""Sensor models that add the artifacts of real cameras to ideal renderings."""

import cv2
import numpy as np

from stereo_proposals_ros.training.synthetic.world import World


def simulate_image_sensor(
    world: World, radiance_images: list[np.ndarray], is_grayscale: bool
) -> list[np.ndarray]:
    """Convert linear radiance to uint8 images, with clipping, blur, noise and gain mismatch."""
    exposure = world.sample_log_uniform(0.8, 2.3)
    metering_percentile = world.sample_uniform(70, 90)
    gain = exposure / np.percentile(radiance_images[0][::8, ::8], metering_percentile)
    gamma = world.sample_uniform(0.45, 1.1)
    blur_sigma = world.sample_uniform(0.4, 0.8)
    noise_sigma = world.sample_log_uniform(0.3, 2.2)
    tint = np.exp(0.06 * world.rng.normal(size=3))
    saturation = 0.0 if is_grayscale else world.sample_uniform(0.5, 1.1)
    black_level = world.sample_uniform(5, 16)
    saturation_matrix = saturation * np.eye(3) + (1 - saturation) / 3
    color_matrix = saturation_matrix * tint * gain * 0.5 ** (1 / gamma)

    images = []
    for radiance in radiance_images:
        gain_mismatch = world.sample_log_uniform(0.92, 1.08)
        linear = cv2.transform(radiance, color_matrix * gain_mismatch)
        linear = cv2.GaussianBlur(linear, (3, 3), blur_sigma)
        signal = cv2.pow(np.maximum(linear, 1e-6), gamma) * 255 + black_level
        signal += noise_sigma * world.rng.standard_normal((*radiance.shape[:2], 1), np.float32)
        image = signal.clip(0, 255).astype(np.uint8)
        images.append(np.ascontiguousarray(image[..., 0]) if is_grayscale else image)
    return images


def simulate_depth_sensor(world: World, depth: np.ndarray, focal_length: float) -> np.ndarray:
    """Add the artifacts of a structured-light camera to `depth`.

    The result has jittered edges, quantized disparity, projector shadows and holes. Invalid
    pixels are 0.
    """
    height, width = depth.shape

    def sample_smooth_noise(cell_size: float) -> np.ndarray:
        grid_shape = int(height / cell_size) + 2, int(width / cell_size) + 2
        return cv2.resize(world.rng.standard_normal(grid_shape, np.float32), (width, height))

    y, x = np.mgrid[:height, :width].astype(np.float32)
    edge_jitter = world.sample_uniform(0, 0.9)
    offset_x, offset_y = world.rng.normal(size=2) * (1.2, 0.8)
    disparity_scale = focal_length * world.sample_uniform(0.03, 0.09)  # times the baseline
    disparity = cv2.remap(
        (disparity_scale / depth).astype(np.float32),
        x + float(offset_x) + edge_jitter * sample_smooth_noise(2),
        y + float(offset_y) + edge_jitter * sample_smooth_noise(2),
        cv2.INTER_NEAREST,
        borderMode=cv2.BORDER_REPLICATE,
    )
    quantization_step = world.sample_log_uniform(0.02, 0.12)
    noise = world.sample_uniform(0.1, 0.7) * sample_smooth_noise(2.5)
    quantized_disparity = np.round(disparity / quantization_step + noise) * quantization_step

    # Pixels that are occluded from the projector, which is on a random side of the camera.
    direction = world.rng.choice([-1, 1])
    projector_x = x + disparity[:, ::direction] * world.sample_uniform(0.2, 1)
    is_shadowed = np.maximum.accumulate(projector_x, axis=1) > projector_x + 0.3
    invalid_mask = is_shadowed[:, ::direction]

    # Holes along depth discontinuities, and holes at random positions.
    gradient = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((2, 2)))
    is_discontinuity = gradient > 0.03 * disparity
    invalid_mask |= is_discontinuity & (sample_smooth_noise(5) > world.sample_uniform(-1, 1.5))
    hole_size = world.sample_uniform(4, 14)
    invalid_mask |= sample_smooth_noise(hole_size) > world.sample_uniform(1.7, 3.5)

    invalid_mask |= quantized_disparity < quantization_step
    measured_depth = disparity_scale / np.maximum(quantized_disparity, quantization_step)
    return np.where(invalid_mask, 0, measured_depth).astype(np.float32)
