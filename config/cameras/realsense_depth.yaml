# RealSense: the color image with depth aligned to it.
namespace: /camera/camera
left: color/image_raw
depth: aligned_depth_to_color/image_raw
