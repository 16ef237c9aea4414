"""Labeled datasets, calibration files and box files."""

from stereo_proposals_ros.datasets.kitti import sample_pair

__all__ = ['sample_pair']
