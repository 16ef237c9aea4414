"""Proposer construction and input loading that the commands share."""

import argparse
from pathlib import Path

import cv2

from stereo_proposals_ros.cli.console import print_message
from stereo_proposals_ros.core.frame import Frame
from stereo_proposals_ros.datasets import kitti
from stereo_proposals_ros.datasets.calibration_files import SavedCameraInfo, read_calibration
from stereo_proposals_ros.messages.frame_decoder import FrameDecoder
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.parameters.stream import StreamParams
from stereo_proposals_ros.pipeline import Proposer

# The plausible range of the principal point's cx, as a fraction of the image width.
_MIN_CX_FRACTION = 0.35
_MAX_CX_FRACTION = 0.65


def create_proposer(params: Params) -> Proposer:
    """Return a proposer, and limit OpenCV's process-wide thread pool to `params.threads`."""
    cv2.setNumThreads(params.threads)
    return Proposer(params)


def read_camera_infos(paths: list[Path]) -> dict[str, SavedCameraInfo]:
    """Return the cameras in the --calib files, keyed by role for `FrameDecoder.camera_infos`."""
    if not paths:
        return {}
    left_info, right_info = read_calibration(paths)
    return {'left': left_info, 'right': right_info} if right_info else {'left': left_info}


def load_image_pair(args: argparse.Namespace, params: StreamParams) -> Frame:
    """Load LEFT, RIGHT and --calib with the node's decoder, and print the decoder's warnings."""
    if not args.calibration_paths and (params.rectify or params.baseline):
        parameter_name = 'rectify' if params.rectify else 'baseline'
        raise ValueError(f'the parameter {parameter_name} requires --calib')
    decoder = FrameDecoder(params)
    camera_infos = read_camera_infos(args.calibration_paths)
    decoder.camera_infos.update(camera_infos)
    if args.is_depth:
        (left,) = kitti.read_images(args.left)
        right_or_depth = kitti.read_depth(args.right)
    else:
        left, right_or_depth = kitti.read_images(args.left, args.right)
    frame = decoder.assemble_frame(left, right_or_depth, args.is_depth)
    decoder.check_stereo_pair(frame)
    for category, warning in decoder.warnings.items():
        if args.calibration_paths or category != 'calibration':
            print_message(f'warning: {warning}')
    # Without an image size, as in KITTI calibrations, only cx can reveal a resized image.
    if frame.camera and not camera_infos['left'].width:
        _check_principal_point(frame.camera.cx, image_width=frame.size[0])
    return frame


def _check_principal_point(cx: float, image_width: int) -> None:
    if not _MIN_CX_FRACTION < cx / image_width < _MAX_CX_FRACTION:
        print_message(
            f'warning: cx is {cx:.0f}, but the image width is {image_width}. If the images were '
            'resized or cropped after calibration, the positions are wrong'
        )
