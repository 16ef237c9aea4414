"""The result types of the pipeline stages."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np

from stereo_proposals_ros.core.scene import MIN_FINITE_DISPARITY

# Maps (N, 4) float32 boxes inside the scene, in processing pixels, to N scores.
type BoxScorer = Callable[[np.ndarray], np.ndarray]


class Ranking(NamedTuple):
    """Boxes in processing pixels, in descending order of score."""

    boxes: np.ndarray  # (N, 4) x1 y1 x2 y2
    scores: np.ndarray  # (N,) in 0..1, non-increasing
    clusters: np.ndarray  # (N,) the rank of each box's cluster

    def select_rows(self, indices: np.ndarray) -> 'Ranking':
        return Ranking(self.boxes[indices], self.scores[indices], self.clusters[indices])


class MethodResult(NamedTuple):
    """A method's ranking for one scene, and its objectness in 0..1 for any other boxes."""

    ranking: Ranking
    score_boxes: BoxScorer


@dataclass(frozen=True, eq=False)
class Proposals:
    """Ranked boxes. Positions and sizes are meters in the left optical frame, or NaN."""

    boxes: np.ndarray  # (N, 4) x1 y1 x2 y2 in input pixels
    scores: np.ndarray  # (N,) objectness in 0..1, non-increasing
    positions: np.ndarray  # (N, 3) the center of the object's visible surface
    sizes: np.ndarray  # (N, 3) its width, height and visible depth
    disparity: np.ndarray = field(repr=False)  # at the processing resolution, NaN where invalid
    depth_scale: float | None = field(default=None, repr=False)  # meters times `disparity`

    def __len__(self) -> int:
        return len(self.boxes)

    def depth(self) -> np.ndarray | None:
        """Return `disparity` as meters, NaN where invalid, or None without a calibration."""
        if self.depth_scale is None:
            return None
        return convert_disparity_to_depth(self.disparity, self.depth_scale)


class DisparityMaps(NamedTuple):
    """A frame's disparity at the processing resolution and, if requested, at input resolution."""

    downsampled: np.ndarray
    full_resolution: np.ndarray | None


class ProposalRecord(TypedDict):
    """One proposal in JSON output."""

    box: list[float]
    score: float
    position: list[float] | None
    size: list[float] | None


def convert_disparity_to_depth(disparity: np.ndarray, depth_scale: float) -> np.ndarray:
    """Return meters, or NaN where `disparity` is invalid or at infinity."""
    is_finite = disparity > MIN_FINITE_DISPARITY
    return np.float32(depth_scale) / np.where(is_finite, disparity, np.float32('nan'))


def convert_to_records(proposals: Proposals) -> list[ProposalRecord]:
    """Return one record per proposal. A position or size that contains NaN becomes None."""
    return [
        {'box': box, 'score': score, 'position': position, 'size': size}
        for box, score, position, size in zip(
            proposals.boxes.tolist(),
            proposals.scores.tolist(),
            _convert_to_optional_rows(proposals.positions),
            _convert_to_optional_rows(proposals.sizes),
            strict=True,
        )
    ]


def _convert_to_optional_rows(values: np.ndarray) -> list[list[float] | None]:
    finite_mask = np.isfinite(values).all(axis=1)
    rows = zip(values.tolist(), finite_mask, strict=True)
    return [row if is_finite else None for row, is_finite in rows]
