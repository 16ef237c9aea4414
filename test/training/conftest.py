import cv2
import numpy as np
import pytest

from support.planar_scene import create_scene


@pytest.fixture
def planar_scenes():
    """The scenes in `dataset_directory`, at the processing resolution."""
    return [create_scene(3 * index) for index in range(4)]


@pytest.fixture
def dataset_directory(tmp_path, planar_scenes):
    """A KITTI-layout dataset at twice the processing resolution: two stereo, two depth frames."""
    for subdirectory in 'image_2', 'image_3', 'depth', 'label_2':
        (tmp_path / subdirectory).mkdir()
    for index, scene in enumerate(planar_scenes):
        images = {'image_2': scene.left}
        if index % 2:
            images['depth'] = np.uint16(1000 * scene.depth)
        else:
            images['image_3'] = scene.right
        for subdirectory, image in images.items():
            upsampled_image = image.repeat(2, axis=0).repeat(2, axis=1)
            cv2.imwrite(str(tmp_path / subdirectory / f'{index}.png'), upsampled_image)
        x1, y1, x2, y2 = 2 * scene.box
        (tmp_path / 'label_2' / f'{index}.txt').write_text(
            f'Board 0 0 0 {x1} {y1} {x2} {y2}\nDontCare 0 0 0 0 0 40 20\n'
        )
    return tmp_path
