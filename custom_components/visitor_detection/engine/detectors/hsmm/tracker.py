"""Scores the candidates of the newest frames as they become ready."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from .adaptation import MIN_SCORE, Adaptation
from .candidates import LEAD_FRAMES, CandidateBuilder
from .crf import compute_marginals, decode_visits
from .frames import Array, Frames
from .hyperparameters import Hyperparameters

_MIN_MARGINAL = 0.003
_MIN_UPDATE_SCORE = -4
"""A new candidate with a lower score waits for the next regular update."""
_MAX_SCORE = 50
"""Keeps the exponential of a score finite."""


class ScoredVisit(NamedTuple):
    """An interval between two door events, and the probability that a visit matches it."""

    start: float
    end: float
    probability: float


class Segmentation(NamedTuple):
    """The posterior over the closed candidates of a window."""

    visits: list[ScoredVisit]
    """Disjoint, and in order of time."""
    intervals: Array
    """The candidates that are not negligible, shape (n, 2)."""
    marginals: Array


class Presence(NamedTuple):
    """The posterior over the open candidates of one frame."""

    probability: float
    start: float
    """The start of the most probable candidate, or 0 if there is none."""


class _ClosedCandidate(NamedTuple):
    ready_index: int
    start: float
    end: float
    score: float


def segment_candidates(intervals: Array, scores: Array, min_seconds: float) -> Segmentation:
    """Run inference on closed candidates, which are in order of their end times."""
    marginals, _ = compute_marginals(intervals, scores)
    intervals = intervals[marginals > _MIN_MARGINAL]
    marginals = marginals[marginals > _MIN_MARGINAL]
    bounds = intervals.tolist()
    visits = [
        ScoredVisit(bounds[index][0], bounds[index][1], probability)
        for index, probability in decode_visits(intervals, marginals, min_seconds)
    ]
    return Segmentation(visits, intervals, marginals)


class CandidateTracker:
    """A cache of scores, which the frame table determines. Indices refer to that table."""

    def __init__(self, adaptation: Adaptation, hyperparameters: Hyperparameters) -> None:
        self._hyperparameters = hyperparameters
        self._closed_weights = adaptation.apply(hyperparameters.weights.closed)
        self._open_weights = adaptation.apply(hyperparameters.weights.open)
        self._closed: list[_ClosedCandidate] = []
        self._ready_indices: list[int] = []
        self._presences: tuple[int, Array, Array] = (0, np.zeros(0), np.zeros(0))
        """Of the last call of `extend`: its first index, and the fields of `Presence`."""
        self._segmentations: dict[tuple[int, int], Segmentation] = {}

    def extend(self, frames: Frames, start: int, *, final: bool = False) -> tuple[Array, Array]:
        """Score what becomes ready in `frames[start:]`. If `final`, no more frames follow.

        Returns for each of those frames the probability of its open candidates, and whether a
        closed candidate that is not negligible became ready in it.
        """
        probabilities = np.zeros(len(frames) - start)
        has_new_candidates = np.zeros(len(probabilities), bool)
        hyperparameters = self._hyperparameters
        # An event that is cut off by this margin is too early to start a candidate.
        margin = hyperparameters.min_stay_frames + 2 * hyperparameters.decision_delay_frames
        offset = max(0, start - margin - 4 * LEAD_FRAMES)
        if not frames["has_opening"][offset:].any():
            return probabilities, has_new_candidates
        builder = CandidateBuilder(frames[offset:], hyperparameters)

        closed = builder.build_closed(start - offset, final=final)
        scores = closed.compute_scores(self._closed_weights).tolist()
        for index, (start_time, end_time), score in zip(
            closed.ready_indices.tolist(), closed.intervals.tolist(), scores, strict=True
        ):
            if score > MIN_SCORE:
                self._closed.append(_ClosedCandidate(offset + index, start_time, end_time, score))
                self._ready_indices.append(offset + index)
                has_new_candidates[offset + index - start] |= score > _MIN_UPDATE_SCORE

        opened = builder.build_open(start - offset)
        indices = opened.ready_indices + (offset - start)
        odds = np.exp(np.minimum(opened.compute_scores(self._open_weights), _MAX_SCORE))
        totals = np.bincount(indices, odds, len(probabilities))
        probabilities = totals / (1 + totals)
        # In order of their odds, so that the most probable candidate of a frame is written last.
        order = odds.argsort(kind="stable")
        starts = np.zeros(len(probabilities))
        starts[indices[order]] = opened.intervals[order, 0]
        self._presences = (start, probabilities, starts)
        return probabilities, has_new_candidates

    def get_presence(self, index: int) -> Presence:
        """Return the presence in frame `index`, which must be among the newest frames."""
        start, probabilities, starts = self._presences
        if not 0 <= index - start < len(starts):
            return Presence(0, 0)
        return Presence(float(probabilities[index - start]), float(starts[index - start]))

    def segment(self, start: int, end: int) -> Segmentation:
        """Run inference on the closed candidates that became ready in frames `start` to `end`."""
        key = (bisect_left(self._ready_indices, start), bisect_left(self._ready_indices, end))
        if key not in self._segmentations:
            rows = np.array(self._closed[key[0] : key[1]]).reshape(-1, 4)
            min_seconds = self._hyperparameters.min_visit_seconds
            self._segmentations = {key: segment_candidates(rows[:, 1:3], rows[:, 3], min_seconds)}
        return self._segmentations[key]
