"""Stereo matching and validation of stereo pairs."""
