# ZED, wrapper 5.0 and earlier: the left and right images.
namespace: /zed/zed_node
left: left/image_rect_color
right: right/image_rect_color
