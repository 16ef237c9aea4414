"""Read and compare the JSON representation of proposals."""

import json
from pathlib import Path

import numpy as np


def read_json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_records_equal(records, expected_proposals):
    """Assert that the JSON `records` are non-empty and equal a `Proposals` instance."""
    assert len(records) == len(expected_proposals) > 0
    assert [record['box'] for record in records] == expected_proposals.boxes.tolist()
    assert [record['score'] for record in records] == expected_proposals.scores.tolist()
    expected_vectors = {'position': expected_proposals.positions, 'size': expected_proposals.sizes}
    for key, expected in expected_vectors.items():
        actual = [record[key] or [np.nan] * 3 for record in records]
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)
