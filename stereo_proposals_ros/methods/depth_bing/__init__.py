"""The `depth_bing` method, after Xu et al. Equation numbers refer to their paper."""
