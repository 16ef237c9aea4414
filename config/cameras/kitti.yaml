# KITTI raw sequences converted by kitti2bag. The image_raw topics are already rectified.
namespace: /kitti
left: camera_color_left/image_raw
right: camera_color_right/image_raw
