"""Plots of recall against the number of proposals. They require the `plot` extra."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from stereo_proposals_ros.runtime.files import create_file

_PLOT_SUFFIXES = ('.png', '.svg', '.pdf', '.jpg')
_LINE_STYLES = ('-', '--', '-.', ':')
_COLOR_COUNT = 10  # the length of matplotlib's default color cycle
_MAX_COLUMN_COUNT = 4  # for both the subplot grid and the legend

_SUBPLOT_WIDTH_INCHES = 3.6
_SUBPLOT_HEIGHT_INCHES = 3.1
_VERTICAL_MARGIN_INCHES = 0.8
_MIN_FIGURE_WIDTH_INCHES = 6


def validate_plot_path(path: Path) -> None:
    """Raise ValueError if the file format is unsupported or matplotlib is not installed."""
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise ValueError(f'{path} must end in one of {", ".join(_PLOT_SUFFIXES)}')
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ValueError('plotting requires matplotlib: install it or the [plot] extra') from None


def plot_recall(
    path: Path,
    proposal_counts: Sequence[int],
    curves: Mapping[str, Mapping[str, np.ndarray]],
    title: str = '',
) -> None:
    """Save a figure with one subplot per metric and one line per method.

    `curves[method][metric]` is the recall in percent at each of `proposal_counts`.
    """
    from matplotlib.figure import Figure

    metrics = list(dict.fromkeys(metric for by_metric in curves.values() for metric in by_metric))
    row_count = math.ceil(len(metrics) / _MAX_COLUMN_COUNT)
    column_count = math.ceil(len(metrics) / row_count)
    width_inches = max(_MIN_FIGURE_WIDTH_INCHES, _SUBPLOT_WIDTH_INCHES * column_count)
    height_inches = _SUBPLOT_HEIGHT_INCHES * row_count + _VERTICAL_MARGIN_INCHES
    figure = Figure(figsize=(width_inches, height_inches), constrained_layout=True)
    lines = {}
    for metric_index, metric in enumerate(metrics):
        axes = figure.add_subplot(row_count, column_count, metric_index + 1)
        for method_index, (method, by_metric) in enumerate(curves.items()):
            if metric in by_metric:
                (lines[method],) = axes.plot(
                    proposal_counts,
                    by_metric[metric],
                    _LINE_STYLES[method_index % len(_LINE_STYLES)],
                    color=f'C{method_index % _COLOR_COUNT}',
                    clip_on=False,
                )
        axes.set(title=_escape_label(metric), xscale='log', xlabel='Proposals', ylim=(0, 100))
        axes.set_ylabel('' if metric_index % column_count else 'Recall, %')
        axes.xaxis.set_major_formatter('{x:g}')
        axes.grid(alpha=0.3)
    figure.legend(
        list(lines.values()),
        [_escape_label(method) for method in lines],
        loc='upper center',
        bbox_to_anchor=(0.5, 0),
        ncol=min(len(lines), _MAX_COLUMN_COUNT),
        frameon=False,
    )
    figure.suptitle(_escape_label(title))
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:].lower(), dpi=110, bbox_inches='tight')
    with create_file(path, 'xb') as file:
        file.write(buffer.getvalue())


def _escape_label(label: str) -> str:
    """Escape `$`, which starts mathtext, and a leading `_`, which hides a legend entry."""
    return (f' {label}' if label.startswith('_') else label).replace('$', r'\$')
