# All parameters with their default values. Copy this file, edit it, and pass it as params_file.
/**:
  ros__parameters:
    # The proposal method. classic is Huang et al., depth_bing is Xu et al., and learned has the
    # highest recall.
    method: learned
    # A file from `stereo-proposals train` for the selected method. Empty uses the bundled weights.
    weights: ''
    # The weight of an external detector in score fusion: 1 - omega in eq. 10 and 12 of Huang et
    # al.
    partner_weight: 0.5
    # The maximum number of threads. It does not affect the result.
    threads: 2
    # The maximum number of boxes. It only truncates the ranking.
    max_proposals: 100
    # Boxes with a lower objectness are removed.
    min_score: 0.0
    # Boxes measured closer to the camera than this are removed. Unit: m.
    min_range: 0.0
    # Boxes measured farther from the camera than this are removed. 0 means no limit. Unit: m.
    max_range: 0.0
    # Boxes with a smaller width or height are removed. Unit: px.
    min_box_size: 0
    # A mask file for the left image. White areas, such as a gripper or a car hood, are ignored,
    # and black areas are kept.
    ignore_mask: ''
    # The smallest disparity searched, which sets the maximum depth. Converging cameras need a
    # negative value. 0 reaches infinity, even if the left cx is less than the right cx. Unit: px.
    min_disparity: 0
    # The number of disparities searched. A larger range reaches closer objects but is slower. 0
    # derives it from the image width. Unit: px.
    disparity_range: 0
    # Pair images with close timestamps. When false, timestamps must be equal.
    approximate_sync: true
    # The maximum timestamp difference in a pair. Above half a frame period, wrong frames are
    # paired. 0 derives it from the period. Unit: s.
    approximate_sync_tolerance_seconds: 0.0
    # The maximum number of unpaired images queued per topic. Increase it if one topic lags the
    # other by many frames.
    queue_size: 10
    # The distance between the two cameras. 0 derives it from CameraInfo's P[3]. Unit: m.
    baseline: 0.0
    # Rectify raw images with their CameraInfo. Boxes are then in pixels of the rectified left
    # image.
    rectify: false
    # The number of top-ranked boxes in the overlay and the markers.
    drawn_boxes: 10
    # An alias of the left optical frame, used only for the markers. Empty uses the image's frame
    # ID.
    marker_frame: ''
    # When false, the node stops receiving and processing images.
    enabled: true
    # The input paired with the left image. auto selects the right image if it is published, and
    # otherwise depth.
    input: auto
    # Whether to receive raw or compressed images. auto selects raw if it is published. For depth,
    # compressed means compressedDepth.
    image_transport: auto
    # The maximum wait for a frame's external detections on partner_proposals, while that topic has
    # a publisher. Unit: s.
    partner_timeout_seconds: 0.2
