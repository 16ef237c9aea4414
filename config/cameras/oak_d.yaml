# OAK-D, depthai-ros 2.10: the rectified pair, which this driver names image_raw.
namespace: /oak
left: left/image_raw
right: right/image_raw
