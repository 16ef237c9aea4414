"""Image validation, conversion, decoding, masking and rectification."""
