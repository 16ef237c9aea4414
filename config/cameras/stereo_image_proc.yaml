# stereo_image_proc's rectified color images.
namespace: ''
left: left/image_rect_color
right: right/image_rect_color
