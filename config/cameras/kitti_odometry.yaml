# KITTI odometry sequences converted by kitti2bag, in color.
namespace: /kitti
left: camera_color_left/image_rect
right: camera_color_right/image_rect
