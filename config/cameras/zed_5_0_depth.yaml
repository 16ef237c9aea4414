# ZED, wrapper 5.0 and earlier: the color image with the camera's depth.
namespace: /zed/zed_node
left: rgb/image_rect_color
depth: depth/depth_registered
