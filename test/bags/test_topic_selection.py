from contextlib import closing

import numpy as np
import pytest

from stereo_proposals_ros import Camera
from stereo_proposals_ros.bags.reader import Bag
from stereo_proposals_ros.bags.topic_selection import select_topics
from stereo_proposals_ros.cli.main import build_parser
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.parameters.node import NodeParams

from support.bag_recording import START_NS, record_bag

# A topic specification has the form name[,frame_id[,dtype]]. Whitespace separates specifications.
REALSENSE_DEPTH = """
    /c/color/image_raw,color /c/aligned_depth_to_color/image_raw,color,uint16
    /c/depth/image_rect_raw,depth,uint16"""
REALSENSE_INFRARED = ' /c/infra1/image_rect_raw,ir /c/infra2/image_rect_raw,ir2'
ZED_DEPTH = """
    /z/rgb/image_rect_color /z/rgb/image_rect_gray /z/confidence/confidence_map,,float32
    /z/depth/depth_registered,,float32"""
ZED_STEREO = ' '.join(
    f'/z/{side}{suffix}'
    for side in ('left', 'right')
    for suffix in (
        '/image_rect_color',
        '/image_rect_color/compressed',
        '/image_rect_gray',
        '_raw/image_raw_color',
    )
)
TWO_CAMERAS = '/front/left/image /front/right/image /rear/left/image /rear/right/image'


def run_topic_selection(directory, topic_specs, *flags):
    """Record an image and a CameraInfo for each of `topic_specs`, and select among the topics."""
    with record_bag(directory / 'in') as recorder:
        for spec in topic_specs.split():
            topic, frame_id, dtype = [*spec.split(','), '', ''][:3]
            image = np.ones((16, 16), dtype or np.uint8)
            recorder.write_image(topic, START_NS, image, frame_id or 'optical')
            recorder.write_camera_info(topic, START_NS, Camera(9, 9, 8, 8), image.shape)
    args = build_parser().parse_args(['bag', 'in', 'out', *flags])
    with closing(Bag(directory / 'in')) as bag:
        return select_topics(bag, args, read_params(args, NodeParams))


@pytest.mark.parametrize(
    'left, right',
    [
        ('/left/image_rect', '/right/image_rect'),
        ('left', 'right'),
        ('/zed/zed_node/left/color/rect/image', '/zed/zed_node/right/color/rect/image'),
        ('/t265/fisheye1/image_raw', '/t265/fisheye2/image_raw'),
        ('/cam0/image_raw', '/cam1/image_raw'),
        ('/kitti/camera_color_left/image_raw', '/kitti/camera_color_right/image_raw'),
        ('/kitti/image_02', '/kitti/image_03'),
        ('/stereo/imageLeft', '/stereo/imageRight'),
        ('/depth_camera/infra1/image', '/depth_camera/infra2/image'),
        ('/left_arm/left/image', '/left_arm/right/image'),
        ('/left/image_rect', '/right/image_rect/compressed'),
        ('/left/image_rect_color', '/right/image_rect'),
    ],
)
def test_stereo_pair_is_detected_from_topic_names(tmp_path, left, right):
    selection = run_topic_selection(tmp_path, f'{right} {left} /debug/image')
    assert (selection.left, selection.right_or_depth) == (left, right)
    assert selection.is_depth is False


@pytest.mark.parametrize(
    'topic_specs, flags, left, right_or_depth',
    [
        (ZED_STEREO + ZED_DEPTH, '', '/z/left/image_rect_color', '/z/right/image_rect_color'),
        (
            ZED_STEREO,
            '-p rectify:=true',
            '/z/left_raw/image_raw_color',
            '/z/right_raw/image_raw_color',
        ),
        (
            ZED_STEREO,
            '--right z/right/image_rect_gray',
            '/z/left/image_rect_gray',
            '/z/right/image_rect_gray',
        ),
        (ZED_DEPTH, '', '/z/rgb/image_rect_color', '/z/depth/depth_registered'),
        (
            REALSENSE_DEPTH + REALSENSE_INFRARED,
            '',
            '/c/infra1/image_rect_raw',
            '/c/infra2/image_rect_raw',
        ),
        (REALSENSE_DEPTH, '', '/c/color/image_raw', '/c/aligned_depth_to_color/image_raw'),
        (
            REALSENSE_DEPTH + REALSENSE_INFRARED,
            '-p input:=depth',
            '/c/color/image_raw',
            '/c/aligned_depth_to_color/image_raw',
        ),
        (
            REALSENSE_DEPTH + REALSENSE_INFRARED,
            '--left /c/color/image_raw',
            '/c/color/image_raw',
            '/c/aligned_depth_to_color/image_raw',
        ),
        (
            '/k/camera_gray_left/image /k/camera_gray_right/image /k/camera_color_left/image '
            '/k/camera_color_right/image',
            '',
            '/k/camera_color_left/image',
            '/k/camera_color_right/image',
        ),
        ('/ir/left,,uint16 /ir/right,,uint16', '', '/ir/left', '/ir/right'),
        (TWO_CAMERAS, '--left /rear/left/image', '/rear/left/image', '/rear/right/image'),
        ('/a/compressed /b', '--left /a --right /b', '/a/compressed', '/b'),
    ],
)
def test_highest_priority_pair_that_matches_flags_is_selected(
    tmp_path, topic_specs, flags, left, right_or_depth
):
    selection = run_topic_selection(tmp_path, topic_specs, *flags.split())
    assert (selection.left, selection.right_or_depth) == (left, right_or_depth)
    assert selection.is_depth == ('depth' in right_or_depth)


def test_camera_info_topic_defaults_to_image_sibling_and_flag_overrides_it(tmp_path):
    flags = ['--left=/rear/left/image', '--left-info=/front/left/camera_info']
    selection = run_topic_selection(tmp_path, TWO_CAMERAS, *flags)
    assert selection.info_topics == {
        'left': '/front/left/camera_info',
        'right': '/rear/right/camera_info',
    }


@pytest.mark.parametrize(
    'topic_specs, flags, expected_error',
    [
        (
            TWO_CAMERAS,
            '',
            '--left /front/left/image --right /front/right/image  or  --left /rear/',
        ),
        ('/left_front/image /right_front/image /left_rear/image /right_rear/image', '', 'several'),
        ('/cam/left/a /cam/right/a /cam/left/b /cam/right/b', '', 'several'),
        (
            '/a/rgb,a /a/depth,a,uint16 /b/rgb,b /b/depth,b,uint16',
            '',
            '--left /b/rgb --depth /b/depth',
        ),
        ('/a /b', '', '--left TOPIC and --right TOPIC or --depth TOPIC, selected from: /a, /b'),
        ('/a /b', '--left /c', 'no topic /c of the required type; the candidates are: /a, /b'),
        ('/a /b', '--left /a --right /a', 'specified for both images'),
        ('', '', 'no Image or CompressedImage'),
    ],
)
def test_ambiguous_or_invalid_selection_is_rejected(tmp_path, topic_specs, flags, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        run_topic_selection(tmp_path, topic_specs, *flags.split())
