"""Two-level ranking of clusters and their members (Huang et al., Algorithm 2)."""

import numpy as np

from stereo_proposals_ros.core.results import Ranking

# A cluster's score is multiplied by this factor for each box that the cluster has already output.
ROUND_DECAY = 0.25


def rank_round_robin(
    boxes: np.ndarray,
    member_scores: np.ndarray,
    clusters: np.ndarray,
    cluster_scores: np.ndarray,
    min_cluster_score: float = 0.0,
) -> Ranking:
    """Rank `boxes` in rounds, in each of which every cluster outputs its best remaining box.

    `member_scores` orders the boxes within a cluster, and `clusters` is each box's index into
    `cluster_scores`. These are in 0..1 and order the clusters within a round. A cluster that
    scores below `min_cluster_score` is delayed by one round per factor of ROUND_DECAY.
    """
    rank_by_cluster = np.empty(len(cluster_scores), np.intp)
    rank_by_cluster[np.argsort(-cluster_scores, kind='stable')] = np.arange(len(cluster_scores))

    member_order = np.lexsort((-member_scores, rank_by_cluster[clusters]))
    sorted_clusters = clusters[member_order]
    cluster_ranks = rank_by_cluster[sorted_clusters]
    scores = cluster_scores[sorted_clusters]
    member_ranks = np.arange(len(cluster_ranks)) - np.searchsorted(cluster_ranks, cluster_ranks)

    threshold_ratios = np.maximum(min_cluster_score / np.maximum(scores, 1e-12), 1)
    delays = np.ceil(np.log(threshold_ratios) / -np.log(ROUND_DECAY))
    order = np.argsort(member_ranks + delays, kind='stable')
    monotonic_scores = np.minimum.accumulate((scores * ROUND_DECAY**member_ranks)[order])
    return Ranking(
        boxes[member_order[order]], monotonic_scores.astype(np.float32), cluster_ranks[order]
    )
