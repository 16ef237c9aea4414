# RealSense D400: the two infrared images.
namespace: /camera/camera
left: infra1/image_rect_raw
right: infra2/image_rect_raw
