import numpy as np
import pytest

from stereo_proposals_ros.evaluation import plots


def test_method_names_are_rendered_literally(tmp_path):
    matplotlib = pytest.importorskip('matplotlib')
    curves = {name: {'IoU 0.5': np.array([1, 2])} for name in ('_method', r'$\invalid$ <b>')}
    with matplotlib.rc_context({'svg.fonttype': 'none'}):
        plots.plot_recall(tmp_path / 'plot.svg', [1, 10], curves)
    svg_text = (tmp_path / 'plot.svg').read_text()
    assert '_method' in svg_text
    assert r'$\invalid$ &lt;b&gt;' in svg_text
