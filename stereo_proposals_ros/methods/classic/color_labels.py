"""Color labels, which box fitting uses where depth does not separate an object (III-C)."""

import numpy as np

from stereo_proposals_ros.imaging.conversion import downsample_image
from stereo_proposals_ros.methods.classic.kmeans import find_nearest_centers, run_kmeans
from stereo_proposals_ros.methods.common.integral_histogram import CELL_SIZE

_SAMPLE_COUNT = 1024
_KMEANS_ITERATION_COUNT = 4
_BGR_LUMINANCE_WEIGHTS = (1, 4, 2)


def compute_color_labels(image: np.ndarray, color_count: int) -> np.ndarray:
    """Quantize a BGR image to `color_count` k-means colors, and return each cell's color index."""
    cells = downsample_image(image, CELL_SIZE)
    colors = cells.reshape(-1, 3)
    samples = colors[:: len(colors) // _SAMPLE_COUNT | 1]
    # K-means starts from evenly spaced samples, which in image order can all lie in one column.
    samples = samples[np.argsort(samples @ _BGR_LUMINANCE_WEIGHTS, kind='stable')]
    palette, _ = run_kmeans(samples, color_count, _KMEANS_ITERATION_COUNT)
    return find_nearest_centers(colors, palette).astype(np.uint8).reshape(cells.shape[:2])
