"""The topic naming conventions of image_transport."""

import posixpath

# In order of preference. A `compressed` topic can carry depth only if its publisher is configured
# for PNG or TIFF.
COMPRESSED_TOPIC_SUFFIXES = ('compressedDepth', 'compressed')


def get_camera_info_topic(image_topic: str) -> str:
    """Return the `camera_info` topic in the namespace of a raw or compressed image topic."""
    return posixpath.join(posixpath.dirname(strip_transport_suffix(image_topic)), 'camera_info')


def strip_transport_suffix(topic: str) -> str:
    """Return the raw image topic of a compressed one. Other topics are returned unchanged."""
    namespace, name = posixpath.split(topic)
    return namespace if name in COMPRESSED_TOPIC_SUFFIXES else topic
