"""Input messages with the fields of the sensor_msgs types, for tests that run without ROS."""

from types import SimpleNamespace

from support.planar_scene import create_camera_info_fields


def create_message(fields=None, stamp_ns=0, frame_id='', **overrides):
    """Return a message with a header, the attributes in `fields`, and `overrides`."""
    sec, nanosec = divmod(stamp_ns, 10**9)
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=frame_id)
    return SimpleNamespace(header=header, **{**(fields or {}), **overrides})


def create_camera_info(*args, roi=(0, 0, 0, 0), **overrides):
    """Return a CameraInfo of the planar scene. `roi` is (x_offset, y_offset, width, height)."""
    x_offset, y_offset, width, height = roi
    region = SimpleNamespace(x_offset=x_offset, y_offset=y_offset, width=width, height=height)
    return create_message(create_camera_info_fields(*args, **overrides), roi=region)
