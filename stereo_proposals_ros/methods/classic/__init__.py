"""The `classic` method, after Huang et al. Section and equation numbers refer to their paper."""
