"""Detect a swapped or unrectified stereo pair from the images alone.

The dense matcher cannot detect either, because it searches one row in one direction and always
returns a best match. This module matches a few hundred ORB keypoints without that constraint and
examines their displacements.
"""

import cv2
import numpy as np

from stereo_proposals_ros.imaging.conversion import convert_to_gray

# Larger images are downscaled to this size. The tolerances in pixels apply after downscaling.
_MAX_PIXEL_COUNT = 640 * 400
_ROW_TOLERANCE_PX = 1.2
_DISPARITY_TOLERANCE_PX = 1.5
# A pair is swapped if many matches have a negative disparity and almost none has a positive one.
_MIN_NEGATIVE_FRACTION = 0.3
_MAX_POSITIVE_FRACTION = 0.05

_MIN_MATCH_COUNT = 30
_MAX_DISTANCE_RATIO = 0.7  # Lowe's ratio test
_RANSAC_THRESHOLD_PX = 2.0
_RANSAC_CONFIDENCE = 0.99
_MAX_RANSAC_ITERATIONS = 200
_MIN_INLIER_FRACTION = 0.5


def find_stereo_pair_error(
    left: np.ndarray, right: np.ndarray, disparity_offset: float = 0.0, min_disparity: int = 0
) -> str | None:
    """Return a one-line error message for a uint8 stereo pair, or None if no error is detected.

    Images with too little texture give None. The camera's `disparity_offset` and the matcher's
    `min_disparity` can each make negative disparities valid.
    """
    scale = min(1.0, (_MAX_PIXEL_COUNT / (left.shape[0] * left.shape[1])) ** 0.5)
    displacements = _compute_keypoint_displacements(
        _normalize_image(left, scale), _normalize_image(right, scale)
    )
    if len(displacements) < _MIN_MATCH_COUNT:
        return None
    if np.array_equal(left, right):
        return 'left and right are the same image: use a different topic or file for each'
    disparities, row_offsets = displacements.T
    row_error_px = np.median(np.abs(row_offsets))
    if row_error_px > _ROW_TOLERANCE_PX:
        return (
            f'the images are not rectified: corresponding points are {row_error_px / scale:.0f} '
            'rows apart. Use rectified images, set rectify:=true for raw ones, or recalibrate'
        )
    min_valid_disparity = min(disparity_offset, min_disparity, 0) * scale - _DISPARITY_TOLERANCE_PX
    negative_fraction = np.mean(disparities < min_valid_disparity)
    positive_fraction = np.mean(-disparities < min_valid_disparity)
    if negative_fraction > _MIN_NEGATIVE_FRACTION and positive_fraction < _MAX_POSITIVE_FRACTION:
        return (
            'left and right are swapped: the disparities are negative. '
            'Swap the inputs or, if the cameras converge, set a negative min_disparity'
        )
    return None


def _normalize_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Return a scaled grayscale image with an equalized histogram, since exposures can differ."""
    gray = convert_to_gray(image)
    size = max(1, round(gray.shape[1] * scale)), max(1, round(gray.shape[0] * scale))
    return cv2.equalizeHist(cv2.resize(gray, size, interpolation=cv2.INTER_AREA))


def _compute_keypoint_displacements(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the left minus the right (x, y) of each reliable keypoint match, as (N, 2)."""
    no_displacements = np.empty((0, 2), np.float32)
    # Both images have the same scale, so one pyramid level is sufficient.
    orb = cv2.ORB.create(nfeatures=700, nlevels=1, edgeThreshold=16, fastThreshold=15)
    left_keypoints, left_descriptors = orb.detectAndCompute(left, None)
    right_keypoints, right_descriptors = orb.detectAndCompute(right, None)
    if min(len(left_keypoints), len(right_keypoints)) < _MIN_MATCH_COUNT:
        return no_displacements
    candidates = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(left_descriptors, right_descriptors, k=2)
    matches = [
        best
        for best, second_best in candidates
        if best.distance < _MAX_DISTANCE_RATIO * second_best.distance
    ]
    if len(matches) < _MIN_MATCH_COUNT:
        return no_displacements
    left_points = np.array([left_keypoints[match.queryIdx].pt for match in matches], np.float32)
    right_points = np.array([right_keypoints[match.trainIdx].pt for match in matches], np.float32)
    # Correct matches satisfy one epipolar constraint, whatever the orientation of the cameras.
    _, inlier_mask = cv2.findFundamentalMat(
        left_points,
        right_points,
        cv2.FM_RANSAC,
        _RANSAC_THRESHOLD_PX,
        _RANSAC_CONFIDENCE,
        _MAX_RANSAC_ITERATIONS,
    )
    if inlier_mask is None or inlier_mask.mean() < _MIN_INLIER_FRACTION:
        return no_displacements
    return (left_points - right_points)[inlier_mask.ravel() > 0]
