"""Scene description: solids, materials and cameras.

World coordinates are in meters, with x right, y up and z forward. Angles are (yaw, pitch, roll)
in radians. Sizes are (width, height, depth) along (x, y, z).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stereo_proposals_ros.training.synthetic.textures import sample_texture_index

BOX = 0
CYLINDER = 1
SPHERE = 2
SHAPE_COUNT = 3

BACKGROUND_INDEX = -1  # the object index of solids that get no label
MAX_YAW = 6.3  # approximately one full rotation

type Triple = Sequence[float] | np.ndarray


class Material(NamedTuple):
    blue: float
    green: float
    red: float
    texture_index: int  # into the texture atlas
    tile_size: float  # meters per repeat of the texture
    contrast: float  # amplitude of the texture's modulation of the color
    gloss: float = 0.0  # strength of the specular reflection
    cutout_threshold: float = 0.0  # the solid is transparent where its texture is darker


# Columns of `Solids.materials`. The first three are the BGR color.
TEXTURE_INDEX_COLUMN = Material._fields.index('texture_index')
TILE_SIZE_COLUMN = Material._fields.index('tile_size')
CONTRAST_COLUMN = Material._fields.index('contrast')
GLOSS_COLUMN = Material._fields.index('gloss')
CUTOUT_THRESHOLD_COLUMN = Material._fields.index('cutout_threshold')


class Solids(NamedTuple):
    """All solids of a scene. Each is a transformed unit shape that spans -1..1 on every axis."""

    shapes: np.ndarray  # (N,) BOX, CYLINDER or SPHERE
    object_indices: np.ndarray  # (N,) the object that the solid belongs to, or BACKGROUND_INDEX
    centers: np.ndarray  # (N, 3)
    axes: np.ndarray  # (N, 3, 3) one unit vector per row
    half_sizes: np.ndarray  # (N, 3) half of the length along each axis
    tapers: np.ndarray  # (N, 2) ratio of the top size to the bottom size, along x and z
    materials: np.ndarray  # (N, 8) the fields of Material


class PinholeCamera(NamedTuple):
    """The pose in world coordinates and the intrinsics in pixels of a camera."""

    position: np.ndarray
    axes: np.ndarray  # rows: right, down, forward
    focal_length: float
    cx: float
    cy: float
    width: int
    height: int


class DepthCrop(NamedTuple):
    """The world region outside which a depth image is set to 0."""

    max_abs_x: float
    min_y: float
    max_abs_z: float


class RenderConfig(NamedTuple):
    """The camera and lighting setup of a scene."""

    camera_position: Triple  # of the left camera
    camera_angles: Triple  # a positive pitch points the camera down
    image_size: tuple[int, int]  # width and height in pixels
    relative_focal_length: float  # focal length divided by the image width
    baseline: float  # 0 for a depth camera
    shadow_distance: float  # shadows are rendered up to this distance in front of the camera
    is_outdoors: bool = False
    has_projector: bool = False  # an infrared stereo pair with a dot pattern projector
    depth_crop: DepthCrop | None = None


def compute_rotation_axes(angles: np.ndarray) -> np.ndarray:
    """Convert (..., 3) angles to (..., 3, 3) rotated axes, one per row.

    The roll about z is applied first, then the pitch about x, then the yaw about y.
    """
    cy, cp, cr = np.cos(angles).T
    sy, sp, sr = np.sin(angles).T
    rows = [
        [cy * cr + sy * sp * sr, cp * sr, cy * sp * sr - sy * cr],
        [sy * sp * cr - cy * sr, cp * cr, sy * sr + cy * sp * cr],
        [sy * cp, -sp, cy * cp],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


@dataclass
class World:
    """A scene under construction, with the random generator that all its parts sample from.

    `begin_object` and `begin_background` start a group of solids with its own coordinate frame,
    and `add_solid` adds to the current group. The order of the random draws determines which
    scene a seed produces.
    """

    rng: Generator
    # Per object: whether its box includes its occluded parts, as labels of traffic do.
    amodal_flags: list[bool] = field(default_factory=list)
    # The object index, position and angles of the current group.
    _group: tuple[float, ...] = (BACKGROUND_INDEX, 0, 0, 0, 0, 0, 0)
    _solid_rows: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def object_count(self) -> int:
        return len(self.amodal_flags)

    def begin_background(self, position: Triple = (0, 0, 0), angles: Triple = (0, 0, 0)) -> None:
        """Start a group of solids that gets no label."""
        self._group = (BACKGROUND_INDEX, *position, *angles)

    def begin_object(self, position: Triple, angles: Triple, is_amodal: bool = False) -> None:
        """Start a group of solids that is labeled as one object."""
        self._group = (self.object_count, *position, *angles)
        self.amodal_flags.append(is_amodal)

    def add_solid(
        self,
        shape: int,
        *,
        base: Triple = (0, 0, 0),
        size: Triple,
        material: Material,
        taper: Sequence[float] = (1, 1),
        angles: Triple = (0, 0, 0),
    ) -> None:
        """Add a solid in the coordinate frame of the current group.

        `base` is the center of the bottom face before `angles` rotates the solid about its
        center. `taper` is the ratio of the top size to the bottom size, along x and z.
        """
        center = base[0], base[1] + size[1] / 2, base[2]
        self._solid_rows.append((*self._group, shape, *center, *angles, *size, *taper, *material))

    def build_solids(self) -> Solids:
        """Return all added solids as arrays in world coordinates."""
        group_columns, solid_columns = np.hsplit(
            np.array(self._solid_rows, float), [len(self._group)]
        )
        object_indices, group_positions, group_angles = np.hsplit(group_columns, np.cumsum([1, 3]))
        shapes, centers, angles, sizes, tapers, materials = np.hsplit(
            solid_columns, np.cumsum([1, 3, 3, 3, 2])
        )
        group_axes = compute_rotation_axes(group_angles)
        solids = Solids(
            shapes=shapes[:, 0].astype(np.intp),
            object_indices=object_indices[:, 0].astype(np.intp),
            centers=group_positions + np.einsum('ni,nij->nj', centers, group_axes),
            axes=compute_rotation_axes(angles) @ group_axes,
            half_sizes=np.maximum(sizes / 2, 1e-4),
            tapers=tapers,
            materials=materials,
        )
        return Solids(*(np.array(array, order='C') for array in solids))

    def sample_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def sample_log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def sample_bernoulli(self, probability: float) -> bool:
        return self.rng.random() < probability

    def sample_yaw(self) -> float:
        return self.sample_uniform(0, MAX_YAW)

    def sample_shape(self) -> int:
        return int(self.rng.integers(SHAPE_COUNT))

    def sample_material(
        self,
        texture_families: list[str],
        *,
        tile_size: float,
        contrast: float,
        albedo: float,
        color_sigma: float = 0.15,
        gloss: float = 0.0,
    ) -> Material:
        """Sample a material whose color channels are log-normal around the gray level `albedo`.

        The texture is from one of `texture_families`; repeat a family to raise its probability.
        """
        blue, green, red = np.minimum(albedo * np.exp(color_sigma * self.rng.normal(size=3)), 1)
        texture_index = sample_texture_index(self.rng, texture_families)
        tile_size *= self.sample_log_uniform(0.7, 1.4)
        return Material(blue, green, red, texture_index, tile_size, contrast, gloss)

    def sample_plain_material(
        self, albedo_range: tuple[float, float] = (0.04, 0.9), color_sigma: float = 0.2
    ) -> Material:
        """Sample a matte material without a pattern."""
        return self.sample_material(
            ['grain'],
            tile_size=1,
            contrast=self.sample_uniform(0.1, 0.6),
            albedo=self.sample_log_uniform(*albedo_range),
            color_sigma=color_sigma,
        )
