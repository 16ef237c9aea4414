"""Convert a pair of image messages and the latest CameraInfo messages to a `Frame`."""

from dataclasses import replace

import cv2
import numpy as np

from stereo_proposals_ros.core.frame import Frame, get_image_size
from stereo_proposals_ros.imaging.rectification import Rectifier
from stereo_proposals_ros.imaging.validation import validate_stereo_pair
from stereo_proposals_ros.messages.camera_info import (
    CameraModel,
    calibrate_depth,
    calibrate_stereo,
)
from stereo_proposals_ros.messages.image_decoding import decode_depth, decode_images
from stereo_proposals_ros.messages.protocols import CameraInfoMessage, ImageMessage
from stereo_proposals_ros.parameters.stream import StreamParams
from stereo_proposals_ros.stereo.pair_validation import find_stereo_pair_error

_INITIAL_CHECK_COUNT = 3
_CHECK_INTERVAL_FRAMES = 150
# The interval is shorter while there is a warning, so that it clears soon after a fix.
_CHECK_INTERVAL_AFTER_WARNING_FRAMES = 15
_REGISTRATION_REMEDY = "use the driver's aligned depth, or depth_image_proc's register node"


class FrameDecoder:
    """Decodes, calibrates and rectifies image pairs. `params` may be replaced between pairs.

    `camera_infos` maps 'left', 'right' and 'depth' to the latest CameraInfo, and is filled by the
    caller. An unusable pair raises a ValueError. For usable pairs, `warnings` has one message per
    category for as long as its cause persists.
    """

    def __init__(self, params: StreamParams) -> None:
        self.params = params
        self.camera_infos: dict[str, CameraInfoMessage] = {}
        self.warnings: dict[str, str] = {}
        self._rectifiers: dict[str, tuple[CameraModel, Rectifier]] = {}
        self._previous_configuration: tuple[object, ...] | None = None
        self._frames_since_change = 0

    def decode_frame(
        self, left: ImageMessage, right_or_depth: ImageMessage, is_depth: bool = False
    ) -> Frame:
        """Return the frame for two synchronized messages, with the header of `left`."""
        if is_depth:
            (left_image,) = decode_images(left)
            right_or_depth_image = decode_depth(right_or_depth)
        else:
            left_image, right_or_depth_image = decode_images(left, right_or_depth)
        frame = self.assemble_frame(left_image, right_or_depth_image, is_depth)
        warning = _find_frame_id_mismatch(left, right_or_depth) if is_depth else None
        self._set_warning('registration', warning)
        return replace(frame, header=left.header)

    def assemble_frame(
        self, left: np.ndarray, right_or_depth: np.ndarray, is_depth: bool = False
    ) -> Frame:
        """Return the calibrated and optionally rectified frame for two decoded images."""
        if is_depth:
            return self._assemble_depth_frame(left, right_or_depth)
        return self._assemble_stereo_frame(left, right_or_depth)

    def check_stereo_pair(self, frame: Frame) -> None:
        """Update the warning about swapped or unrectified images.

        The check runs on the first frames after a configuration change, and then periodically.
        """
        if frame.right is None:
            self._set_warning('stereo_pair', None)
            return
        configuration = frame.size, frame.camera, self.params.rectify, self.params.min_disparity
        if configuration == self._previous_configuration:
            self._frames_since_change += 1
        else:
            self._frames_since_change = 0
        self._previous_configuration = configuration
        has_warning = 'stereo_pair' in self.warnings
        interval = _CHECK_INTERVAL_AFTER_WARNING_FRAMES if has_warning else _CHECK_INTERVAL_FRAMES
        frame_index = self._frames_since_change
        if frame_index < _INITIAL_CHECK_COUNT or frame_index % interval == 0:
            warning = find_stereo_pair_error(
                frame.left, frame.right, frame.disparity_offset, self.params.min_disparity
            )
            self._set_warning('stereo_pair', warning)

    def _assemble_stereo_frame(self, left: np.ndarray, right: np.ndarray) -> Frame:
        size = get_image_size(left)
        left, right = validate_stereo_pair(left, right)
        left_info = self.camera_infos.get('left')
        right_info = self.camera_infos.get('right')
        camera, warning = calibrate_stereo(left_info, right_info, size, self.params.baseline)
        self._set_warning('calibration', warning)
        if self.params.rectify:
            left = self._get_rectifier('left', size).rectify_image(left)
            right = self._get_rectifier('right', size).rectify_image(right)
        return Frame(left, right, depth=None, camera=camera)

    def _assemble_depth_frame(self, image: np.ndarray, depth: np.ndarray) -> Frame:
        size = get_image_size(image)
        depth = self._resize_registered_depth(depth, size)
        camera, warning = calibrate_depth(self.camera_infos.get('left'), size)
        self._set_warning('calibration', warning)
        if self.params.rectify:
            rectifier = self._get_rectifier('left', size)
            image = rectifier.rectify_image(image)
            depth = rectifier.rectify_image(depth, nearest=True)
        return Frame.from_depth(image, depth, camera)

    def _set_warning(self, category: str, message: str | None) -> None:
        # The dictionary is replaced rather than mutated, because another thread may be reading it.
        warnings = {key: value for key, value in self.warnings.items() if key != category}
        if message:
            warnings[category] = message
        self.warnings = warnings

    def _create_camera_model(self, role: str, size: tuple[int, int]) -> CameraModel:
        return CameraModel.from_camera_info(self.camera_infos.get(role), size, role)

    def _resize_registered_depth(
        self, depth: np.ndarray, image_size: tuple[int, int]
    ) -> np.ndarray:
        """Return `depth` at `image_size`, or raise a ValueError if it is not registered.

        Without valid CameraInfo for both, depth of the same size is assumed to be registered.
        """
        depth_size = get_image_size(depth)
        try:
            image_model = self._create_camera_model('left', image_size)
            depth_model = self._create_camera_model('depth', depth_size)
        except ValueError as error:
            if depth_size == image_size:
                return depth
            raise ValueError(
                f'depth is not registered to the image: it is {_format_size(depth_size)}, the '
                f'image is {_format_size(image_size)}, and {error}; {_REGISTRATION_REMEDY}'
            ) from None
        if not image_model.has_same_field_of_view(depth_model):
            raise ValueError(
                'depth is not registered to the image: their CameraInfo messages have different '
                f'fields of view; {_REGISTRATION_REMEDY}'
            )
        if depth_size == image_size:
            return depth
        return cv2.resize(depth, image_size, interpolation=cv2.INTER_NEAREST)

    def _get_rectifier(self, role: str, size: tuple[int, int]) -> Rectifier:
        """Return the cached rectifier for `role`, and rebuild it if the calibration changed."""
        try:
            model = self._create_camera_model(role, size)
        except ValueError as error:
            raise ValueError(f'cannot rectify: {error}') from None
        if role in self._rectifiers:
            cached_model, rectifier = self._rectifiers[role]
            if cached_model == model:
                return rectifier
        rectifier = Rectifier(size, model.distortion_model, model.k, model.d, model.r, model.p)
        self._rectifiers[role] = model, rectifier
        return rectifier


def _find_frame_id_mismatch(image: ImageMessage, depth: ImageMessage) -> str | None:
    """Return a warning if both messages have a frame_id and the two differ."""
    image_frame_id = image.header.frame_id.lstrip('/')
    depth_frame_id = depth.header.frame_id.lstrip('/')
    if not image_frame_id or not depth_frame_id or image_frame_id == depth_frame_id:
        return None
    return (
        f'depth may not be registered to the image: its frame_id is {depth_frame_id!r} and the '
        f"image's is {image_frame_id!r}. If the boxes are offset from their objects, "
        f'{_REGISTRATION_REMEDY}'
    )


def _format_size(size: tuple[int, int]) -> str:
    return f'{size[0]}x{size[1]}'
