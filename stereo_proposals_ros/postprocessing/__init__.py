"""Fusion, filtering and 3D localization of ranked boxes."""
