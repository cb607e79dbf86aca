"""Inference in a semi-Markov conditional random field over candidate visits.

A candidate is an interval from one door event to a later one. The probability of a set of
candidates is proportional to the exponential of their summed scores if no two share an event or
overlap, and 0 otherwise.
"""

from bisect import bisect_left
import math
from typing import NamedTuple

import numpy as np

from .frames import Array

MATCH_IOU = 0.3
"""Two intervals are the same visit if their intersection is this fraction of their union."""


class DecodedVisit(NamedTuple):
    """A candidate that represents the candidates which match it."""

    candidate_index: int
    probability: float
    """The probability that a visit matches the candidate."""


def compute_marginals(intervals: Array, scores: Array) -> tuple[Array, float]:
    """Return each candidate's probability, shape (n,), and the log partition function.

    `intervals` has the start and end times, shape (n, 2), sorted by end time.
    """
    starts = intervals[:, 0].tolist()
    ends = intervals[:, 1].tolist()
    values = scores.tolist()
    predecessor_counts = [bisect_left(ends, start) for start in starts]

    # forward[i] is the log partition function of the first i candidates.
    forward = [0.0]
    inclusion_probabilities = []
    for count, score in zip(predecessor_counts, values, strict=True):
        without = forward[-1]
        including = forward[count] + score
        total = max(without, including) + math.log1p(math.exp(-abs(including - without)))
        forward.append(total)
        inclusion_probabilities.append(math.exp(including - total))

    # mass[i] is the probability that a backward traversal of the candidates reaches prefix i.
    mass = [0.0] * len(values) + [1.0]
    marginals = [0.0] * len(values)
    for index in reversed(range(len(values))):
        marginal = mass[index + 1] * inclusion_probabilities[index]
        marginals[index] = marginal
        mass[index] += mass[index + 1] - marginal
        mass[predecessor_counts[index]] += marginal
    return np.array(marginals), forward[-1]


def compute_overlaps(intervals: Array, others: Array) -> Array:
    """Return the length of the intersection of each pair, shape (n_intervals, n_others)."""
    ends = np.minimum(intervals[:, 1:], others[:, 1])
    starts = np.maximum(intervals[:, :1], others[:, 0])
    return np.asarray(np.maximum(ends - starts, 0))


def compute_ious(intervals: Array, others: Array) -> Array:
    """Return the intersection over union of each pair, shape (n_intervals, n_others)."""
    overlaps = compute_overlaps(intervals, others)
    lengths = intervals[:, 1:] - intervals[:, :1] + others[:, 1] - others[:, 0]
    return np.asarray(overlaps / (lengths - overlaps))


def decode_visits(intervals: Array, marginals: Array, min_seconds: float) -> list[DecodedVisit]:
    """Greedily select disjoint candidates by their expected overlap with the true visit.

    Returns those that last at least `min_seconds`, in order of time.
    """
    ious = compute_ious(intervals, intervals)
    probabilities = ((ious >= MATCH_IOU) * marginals).sum(axis=1).tolist()
    expected_ious = (ious * marginals).sum(axis=1)
    available = intervals[:, 1] - intervals[:, 0] >= min_seconds
    visits = []
    for index in np.argsort(-expected_ious, kind="stable").tolist():
        if available[index]:
            available &= ious[index] == 0
            visits.append(DecodedVisit(index, min(1.0, probabilities[index])))
    return sorted(visits)
