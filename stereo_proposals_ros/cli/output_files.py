"""Image output for the commands. Existing files are never overwritten."""

from pathlib import Path

import cv2
import numpy as np

from stereo_proposals_ros.runtime.files import create_file


def validate_image_suffix(path: Path) -> None:
    if not cv2.haveImageWriter(path.suffix):
        raise ValueError(f'{path} must end in an image file extension, such as .png or .jpg')


def save_image(path: Path, image: np.ndarray) -> None:
    is_encoded, data = cv2.imencode(path.suffix, image)
    if not is_encoded:
        raise ValueError(f'cannot save a color image as {path}: use .png or .jpg')
    with create_file(path, 'xb') as file:
        file.write(data.tobytes())
