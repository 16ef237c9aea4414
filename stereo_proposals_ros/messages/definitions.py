"""The definitions of the published vision_msgs types, for systems without that package."""

VISION_MSGS = {
    'Point2D': 'float64 x\nfloat64 y\n',
    'Pose2D': 'vision_msgs/Point2D position\nfloat64 theta\n',
    'BoundingBox2D': 'vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y\n',
    'BoundingBox3D': 'geometry_msgs/Pose center\ngeometry_msgs/Vector3 size\n',
    'ObjectHypothesis': 'string class_id\nfloat64 score\n',
    'ObjectHypothesisWithPose': (
        'vision_msgs/ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose\n'
    ),
    **{
        f'Detection{dimensions}': (
            'std_msgs/Header header\nvision_msgs/ObjectHypothesisWithPose[] results\n'
            f'vision_msgs/BoundingBox{dimensions} bbox\nstring id\n'
        )
        for dimensions in ('2D', '3D')
    },
    **{
        f'Detection{dimensions}Array': (
            f'std_msgs/Header header\nvision_msgs/Detection{dimensions}[] detections\n'
        )
        for dimensions in ('2D', '3D')
    },
}
