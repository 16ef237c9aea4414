"""Parameter declarations. Importing them loads neither numba nor OpenCV."""
