"""`Proposer.warm_up` compiles every kernel signature that a frame can require."""

PRINT_SIGNATURES_COMPILED_AFTER_WARM_UP = """
import gc
import os

import cv2
import numpy as np
from numba.core.dispatcher import Dispatcher

from stereo_proposals_ros import Camera, Params, Proposer, compute_disparity
from support.planar_scene import CAMERA, convert_to_gray, create_scene

def get_compiled_signatures():
    dispatcher_types = Dispatcher.__subclasses__()
    dispatchers = [item for item in gc.get_objects() if type(item) in dispatcher_types]
    return {
        (dispatcher.py_func.__name__, signature)
        for dispatcher in dispatchers
        for signature in dispatcher.signatures
    }

def copy_unaligned(image):
    data = b' ' + image.tobytes()
    return np.frombuffer(data, image.dtype, offset=1).reshape(image.shape)

def convert_to_gray_or_float64(image):
    return convert_to_gray(image) if image.ndim == 3 else image.astype(float)

def add_black_border(image):
    return cv2.copyMakeBorder(image, 9, 9, 9, 9, cv2.BORDER_CONSTANT)

method = os.environ['PROPOSAL_METHOD']
Proposer(Params(method=method)).warm_up()
warm_up_signatures = get_compiled_signatures()
assert len(warm_up_signatures) > 5

frame = create_scene()
cv2.imwrite('mask.png', np.eye(240, 320, dtype=np.uint8))
default_proposer = Proposer(Params(method=method))
custom_params = Params(
    method=method,
    ignore_mask='mask.png',
    min_disparity=-5,
    min_range=1,
    min_box_size=9,
    min_score=0.1,
    threads=3,
)
for proposer, camera, transform in [
    (default_proposer, None, np.asarray),
    (default_proposer, CAMERA, copy_unaligned),
    (Proposer(custom_params), Camera(9, 9, 0, 0, 1, disparity_offset=-3), np.asfortranarray),
    (default_proposer, CAMERA, convert_to_gray_or_float64),
    (default_proposer, CAMERA, lambda image: image[::-2, 5::3]),
    (default_proposer, CAMERA, lambda image: image[:16, :16]),
    (default_proposer, CAMERA, lambda image: image.repeat(2, 0).repeat(2, 1)),
    (default_proposer, CAMERA, add_black_border),
    (default_proposer, CAMERA, np.zeros_like),
]:
    left, right, depth = map(transform, (frame.left, frame.right, frame.depth))
    proposer.from_stereo(left, right, camera)
    analysis = proposer.analyse_depth(left, depth, camera)
    analysis.proposals(partner=([[1, 2, 14, 15]], [0.5]))
    analysis.proposals(partner=(np.empty((0, 4)), np.empty(0)))
    compute_disparity(left, right, 16, -2)
print(get_compiled_signatures() - warm_up_signatures)
"""


def test_no_kernel_compiles_after_warm_up(method, python_runner, tmp_path):
    output = python_runner(
        PRINT_SIGNATURES_COMPILED_AFTER_WARM_UP, tmp_path, PROPOSAL_METHOD=method
    )
    assert output == 'set()'
