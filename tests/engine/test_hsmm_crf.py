"""Inference over candidate visits, against enumeration."""

from itertools import combinations, pairwise
import math

import numpy as np
import pytest

from visitor_detection.engine.detectors.hsmm.crf import compute_marginals, decode_visits


def test_marginals_equal_those_of_all_enumerated_segmentations():
    intervals = np.array(sorted(combinations(range(6), 2), key=lambda pair: pair[1]), float)
    scores = np.random.default_rng(0).normal(size=len(intervals))
    expected = np.zeros(len(intervals))
    total = 0
    for count in range(4):
        for subset in combinations(range(len(intervals)), count):
            if all(intervals[a, 1] < intervals[b, 0] for a, b in pairwise(subset)):
                weight = math.exp(scores[list(subset)].sum())
                expected[list(subset)] += weight
                total += weight

    marginals, log_total = compute_marginals(intervals, scores)
    assert marginals == pytest.approx(expected / total)
    assert log_total == pytest.approx(math.log(total))


def test_marginals_are_finite_for_extreme_scores():
    intervals = np.array([(0.0, 1), (0, 2), (3, 4)])
    marginals, _ = compute_marginals(intervals, np.array([5000.0, 5000, -5000]))
    assert marginals == pytest.approx([0.5, 0.5, 0])


def test_decoded_visit_has_summed_probability_of_similar_candidates():
    intervals = np.array([(0.0, 50), (0, 60), (70, 71), (100, 130)])
    visits = decode_visits(intervals, np.array([0.2, 0.4, 0.9, 0.1]), min_seconds=5)
    assert visits == [(1, pytest.approx(0.6)), (3, pytest.approx(0.1))]
