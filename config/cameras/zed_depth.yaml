# ZED, wrapper 5.1 and later: the color image with the camera's depth.
namespace: /zed/zed_node
left: rgb/color/rect/image
depth: depth/depth_registered
