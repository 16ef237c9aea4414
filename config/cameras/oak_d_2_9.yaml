# OAK-D, depthai-ros 2.9: the rectified pair.
namespace: /oak
left: left/image_rect
right: right/image_rect
