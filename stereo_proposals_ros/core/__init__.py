"""The data types that the pipeline stages share, and preprocessing."""
