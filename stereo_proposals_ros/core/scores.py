"""Score arithmetic shared by methods and post-processing."""

import numpy as np


def normalize_min_max(values: np.ndarray) -> np.ndarray:
    """Rescale `values` linearly to 0..1. If they are all equal, return zeros."""
    minimum, maximum = (values.min(), values.max()) if len(values) else (0, 0)
    return (values - minimum) / (maximum - minimum or 1)
