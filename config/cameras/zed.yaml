# ZED, wrapper 5.1 and later: the left and right images.
namespace: /zed/zed_node
left: left/color/rect/image
right: right/color/rect/image
