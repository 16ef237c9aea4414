"""Conversion between ROS messages and frames or results, shared by the node and the bag command.

This package does not import rclpy.
"""
