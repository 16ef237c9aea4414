"""The examples in docs/python-api.md."""

import re
from pathlib import Path

import pytest

from stereo_proposals_ros import Proposals

from support.proposal_assertions import assert_valid_proposals

PAGE_PATH = Path(__file__).parents[2] / 'docs' / 'python-api.md'
# The depth range of the sample pair.
MIN_DEPTH_M, MAX_DEPTH_M = 2, 5


def test_examples_run_and_localize_the_top_proposal():
    pytest.importorskip('skimage')
    code_blocks = re.findall(r'```python\n(.*?)```', PAGE_PATH.read_text('utf-8'), re.DOTALL)
    namespace = {}
    exec('\n'.join(code_blocks), namespace)
    results = [value for value in namespace.values() if isinstance(value, Proposals)]
    assert len(results) >= 2  # with and without an external detector
    for proposals in results:
        assert_valid_proposals(proposals, *namespace['depth'].shape)
        assert MIN_DEPTH_M < proposals.positions[0, 2] < MAX_DEPTH_M
