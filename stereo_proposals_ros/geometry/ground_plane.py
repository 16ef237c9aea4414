"""Fit the supporting surface (a road, floor or table) as a plane in disparity space."""

import math
from typing import NamedTuple

import numpy as np

from stereo_proposals_ros.runtime.jit import FloatScalar, inline, kernel

NOMINAL_FOCAL_LENGTH_RATIO = 0.7  # relative to the longer image side

# A disparity d is an inlier if its residual is below ABSOLUTE + RELATIVE * d.
ABSOLUTE_TOLERANCE_PX = 0.15
RELATIVE_TOLERANCE = 0.012
# The residuals, as multiples of that tolerance, beyond which a point is above or below the plane.
ABOVE_GROUND_FACTOR = 2
BELOW_GROUND_FACTOR = -4

TARGET_SAMPLE_COUNT = 1200
MIN_SAMPLE_COUNT = 12
MIN_SAMPLE_DISPARITY_PX = 0.5
RANSAC_TRIAL_COUNT = 160
# Trials draw their points from the bottom 1, 1/2, ..., 1/MAX_SAMPLING_DIVISOR of the samples.
MAX_SAMPLING_DIVISOR = 5
REFINEMENT_ITERATION_COUNT = 3
MIN_INLIER_COUNT = 6
MIN_INLIER_FRACTION = 0.05  # of the valid samples

# No points lie below the true ground, whereas many lie below a plane that cuts through clutter.
BELOW_GROUND_PENALTY = 1.5
# A plane faces up if the vertical component of its unit normal exceeds this.
MIN_UPWARD_NORMAL = 0.3
# Other planes, such as a wall or a table seen from directly above, are only a fallback.
NON_UPWARD_WEIGHT = 0.2

_MIN_RELATIVE_DETERMINANT = 1e-6
# The random numbers are fixed, so that the fit is deterministic.
_RANSAC_RANDOM_NUMBERS = np.random.default_rng(0).random((RANSAC_TRIAL_COUNT, 3))
# The rows of the sample array.
_X, _Y, _DISPARITY = range(3)


class GroundPlane(NamedTuple):
    """The ground's disparity is a * x + b * y + c, at the processing resolution.

    All fields are zero if no ground was found.
    """

    a: float
    b: float
    c: float
    # The stereo baseline divided by the camera's height above the plane.
    baseline_height_ratio: float


def get_nominal_focal_length(image_shape: tuple[int, ...]) -> float:
    """Return an assumed focal length, so that boxes do not depend on the calibration."""
    return NOMINAL_FOCAL_LENGTH_RATIO * max(image_shape)


def fit_ground_plane(disparity: np.ndarray) -> GroundPlane:
    """Fit the ground plane with RANSAC, preferring planes that face up in the image."""
    stride = max(1, round(math.sqrt(disparity.size / TARGET_SAMPLE_COUNT)))
    samples = np.empty((3, disparity[::stride, ::stride].size), np.float32)
    focal_length = get_nominal_focal_length(disparity.shape)
    fields = _run_ransac(disparity, stride, focal_length, _RANSAC_RANDOM_NUMBERS, samples)
    return GroundPlane(*fields)


@inline
def get_disparity_tolerance(disparity: FloatScalar) -> FloatScalar:
    """Return the residual in pixels below which a point at `disparity` lies on a plane."""
    return np.float32(ABSOLUTE_TOLERANCE_PX) + np.float32(RELATIVE_TOLERANCE) * disparity


@inline
def compute_ground_residual(
    ground: GroundPlane, x: FloatScalar, y: FloatScalar, disparity: FloatScalar
) -> FloatScalar:
    """Return `disparity` minus the ground's disparity at pixel (x, y).

    Divided by `disparity`, this is the point's height above the ground in camera heights.
    """
    ground_disparity = np.float32(ground.a) * np.float32(x) + np.float32(ground.b * y + ground.c)
    return disparity - ground_disparity


@inline
def is_above_ground(
    ground: GroundPlane, x: FloatScalar, y: FloatScalar, disparity: FloatScalar
) -> bool:
    """Return whether pixel (x, y) is clearly above the ground. A NaN `disparity` gives False."""
    threshold = np.float32(ABOVE_GROUND_FACTOR) * get_disparity_tolerance(disparity)
    return bool(compute_ground_residual(ground, x, y, disparity) > threshold)


@inline
def _solve_normal_equations(
    xx: float, xy: float, yy: float, xd: float, yd: float
) -> tuple[float, float]:
    """Return the slopes a and b from sums of products of centered x, y and disparity d.

    Both are NaN if the points are collinear.
    """
    determinant = xx * yy - xy * xy
    if determinant <= _MIN_RELATIVE_DETERMINANT * xx * yy:
        return np.nan, np.nan
    return (xd * yy - yd * xy) / determinant, (yd * xx - xd * xy) / determinant


@inline
def _create_plane(
    a: float, b: float, c: float, image_shape: tuple[int, int], focal_length: float
) -> GroundPlane:
    height, width = image_shape
    # (a, b, normal_z) is the plane's unit normal multiplied by its baseline_height_ratio.
    normal_z = (a * width / 2 + b * height / 2 + c) / focal_length
    return GroundPlane(a, b, c, math.sqrt(a * a + b * b + normal_z * normal_z))


@inline
def _collect_samples(disparity: np.ndarray, stride: int, samples: np.ndarray) -> int:
    """Write the valid pixels of a grid to `samples` in row-major order; return their count."""
    sample_count = 0
    for y in range(stride // 2, disparity.shape[0], stride):
        for x in range(stride // 2, disparity.shape[1], stride):
            if disparity[y, x] > MIN_SAMPLE_DISPARITY_PX:
                samples[_X, sample_count] = x
                samples[_Y, sample_count] = y
                samples[_DISPARITY, sample_count] = disparity[y, x]
                sample_count += 1
    return sample_count


@inline
def _get_sample(samples: np.ndarray, index: int) -> tuple[float, float, float]:
    """Return x, y and the disparity of one sample as float64."""
    x = np.float64(samples[_X, index])
    y = np.float64(samples[_Y, index])
    return x, y, np.float64(samples[_DISPARITY, index])


@inline
def _fit_three_samples(samples: np.ndarray, i: int, j: int, k: int) -> tuple[float, float, float]:
    """Return a, b and c of the plane through the samples at indices i, j and k."""
    x, y, d = _get_sample(samples, i)
    x1, y1, d1 = samples[_X, j] - x, samples[_Y, j] - y, samples[_DISPARITY, j] - d
    x2, y2, d2 = samples[_X, k] - x, samples[_Y, k] - y, samples[_DISPARITY, k] - d
    a, b = _solve_normal_equations(
        x1 * x1 + x2 * x2,
        x1 * y1 + x2 * y2,
        y1 * y1 + y2 * y2,
        x1 * d1 + x2 * d2,
        y1 * d1 + y2 * d2,
    )
    return a, b, d - a * x - b * y


@inline
def _fit_inliers(
    samples: np.ndarray, sample_count: int, plane: GroundPlane
) -> tuple[float, float, float]:
    """Return a, b and c of the least-squares fit to the inliers of `plane`, or NaNs."""
    n = sum_x = sum_y = sum_d = sum_xx = sum_xy = sum_yy = sum_xd = sum_yd = np.float64(0)
    for i in range(sample_count):
        x, y, d = _get_sample(samples, i)
        if abs(compute_ground_residual(plane, x, y, d)) < get_disparity_tolerance(d):
            n += 1
            sum_x += x
            sum_y += y
            sum_d += d
            sum_xx += x * x
            sum_xy += x * y
            sum_yy += y * y
            sum_xd += x * d
            sum_yd += y * d
    a, b = _solve_normal_equations(
        sum_xx - sum_x * sum_x / n,
        sum_xy - sum_x * sum_y / n,
        sum_yy - sum_y * sum_y / n,
        sum_xd - sum_x * sum_d / n,
        sum_yd - sum_y * sum_d / n,
    )
    return a, b, (sum_d - a * sum_x - b * sum_y) / n


@inline
def _score_plane(samples: np.ndarray, sample_count: int, plane: GroundPlane) -> tuple[float, int]:
    """Return the RANSAC score of `plane` and its number of inliers."""
    a, b, c = np.float32(plane.a), np.float32(plane.b), np.float32(plane.c)
    inlier_count = below_count = 0
    for i in range(sample_count):
        residual = samples[_DISPARITY, i] - (a * samples[_X, i] + b * samples[_Y, i] + c)
        tolerance = get_disparity_tolerance(samples[_DISPARITY, i])
        inlier_count += abs(residual) < tolerance
        below_count += residual < np.float32(BELOW_GROUND_FACTOR) * tolerance
    faces_up = plane.b > abs(plane.a) and plane.b > MIN_UPWARD_NORMAL * plane.baseline_height_ratio
    weight = 1.0 if faces_up else NON_UPWARD_WEIGHT
    return (inlier_count - BELOW_GROUND_PENALTY * below_count) * weight, inlier_count


@kernel
def _run_ransac(
    disparity: np.ndarray,
    stride: int,
    focal_length: float,
    random_numbers: np.ndarray,
    samples: np.ndarray,
) -> tuple[float, float, float, float]:
    """Return the fields of the best `GroundPlane`, refined by least squares.

    disparity: (height, width), sampled every `stride` pixels.
    random_numbers: (trial count, 3) uniform numbers in [0, 1), which select each trial's samples.
    samples: (3, grid point count) scratch space for x, y and disparity.
    """
    sample_count = _collect_samples(disparity, stride, samples)
    if sample_count < MIN_SAMPLE_COUNT:
        return 0.0, 0.0, 0.0, 0.0

    best_plane = GroundPlane(0.0, 0.0, 0.0, 0.0)
    best_score = 0.0
    best_inlier_count = 0
    for trial in range(len(random_numbers)):
        # Samples are in row-major order, so the last ones are at the bottom of the image.
        fraction = 1.0 / (1 + trial % MAX_SAMPLING_DIVISOR)
        i = sample_count - 1 - int(random_numbers[trial, 0] * fraction * sample_count)
        j = sample_count - 1 - int(random_numbers[trial, 1] * fraction * sample_count)
        k = sample_count - 1 - int(random_numbers[trial, 2] * fraction * sample_count)
        a, b, c = _fit_three_samples(samples, i, j, k)
        plane = _create_plane(a, b, c, disparity.shape, focal_length)
        score, inlier_count = _score_plane(samples, sample_count, plane)
        if score > best_score:
            best_plane = plane
            best_score = score
            best_inlier_count = inlier_count
    if best_inlier_count < max(MIN_INLIER_FRACTION * sample_count, MIN_INLIER_COUNT):
        return 0.0, 0.0, 0.0, 0.0

    for _ in range(REFINEMENT_ITERATION_COUNT):
        a, b, c = _fit_inliers(samples, sample_count, best_plane)
        if not np.isnan(a):
            best_plane = _create_plane(a, b, c, disparity.shape, focal_length)
    return best_plane.a, best_plane.b, best_plane.c, best_plane.baseline_height_ratio
