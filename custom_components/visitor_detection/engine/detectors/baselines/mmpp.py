"""A Markov-modulated Poisson process over jumps: transitions between non-adjacent rooms."""

from collections import Counter
from copy import copy
import math

import numpy as np

from ...config import Layout
from ...preprocessing.frames import MinuteFrame
from ...reasons import ReasonCode
from ...units import DAY, HOUR, JsonObject
from ..base import DetectorResult, FrameDetector, Labels, TrainingStatus, VisitCandidate
from .windows import (
    EPOCH,
    Epoch,
    EpochAggregator,
    RunSegmenter,
    ScoredWindow,
    ScoreListener,
    build_result,
)

TRAINING_DURATION = 3 * DAY
DECAY_TIME = 28 * DAY
ARRIVAL_PROBABILITY = EPOCH / DAY
"""Per epoch. Corresponds to one visit a day."""
DEPARTURE_PROBABILITY = EPOCH / HOUR
"""Per epoch. Corresponds to a mean duration of one hour."""
SMOOTHING_LAG = 4 * HOUR
_THRESHOLD = 0.5
_DECAY_FACTOR = 1 - EPOCH / DECAY_TIME
_MIN_RATE = 0.5
"""Jumps per epoch. Without a floor, one jump in an inactive hour would prove a visit."""
_MAX_JUMP_COUNT = 1000
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(_MAX_JUMP_COUNT + 1)])
# Rows of the sufficient statistics: 24 hours of the day, 7 weekdays, all epochs, and visits.
_FIRST_WEEKDAY_ROW = 24
_OVERALL_ROW = 31
_VISIT_ROW = 32


class MmppDetector(FrameDetector):
    """Filters the hidden state for live use, smooths it for the log, and trains by online EM."""

    def __init__(self, layout: Layout) -> None:
        self.score_listener: ScoreListener | None = None
        """Receives the filtered probability of each epoch."""
        self._room_count = len(layout.rooms)
        self._epochs = EpochAggregator(layout)
        self._segmenter = RunSegmenter(ReasonCode.MORE_ROOM_CHANGES)
        """Covers the epochs before the smoothing lag."""
        self._transition_counts: Counter[str] = Counter()
        self._filtered_history: list[tuple[int, float]] = []
        """The start and the filtered probability of each epoch within the smoothing lag."""
        self._statistics = np.zeros((_VISIT_ROW + 1, 2))
        """For each rate, the expected jump count and the epoch count, with exponential decay."""
        self._observed_seconds = 0
        self._probability = 0.0

    @property
    def training_status(self) -> TrainingStatus | None:
        seconds_left = TRAINING_DURATION - self._observed_seconds
        return TrainingStatus("history", seconds_left) if seconds_left > 0 else None

    def process_frame(self, frame: MinuteFrame) -> DetectorResult | None:
        if (epoch := self._epochs.add_frame(frame)) is None:
            return None
        if epoch.counts is None:
            self._probability = 0.0
        else:
            self._update_model(epoch)
        return self._segment_history(epoch)

    def _segment_history(self, epoch: Epoch) -> DetectorResult:
        """Return the candidates up to `epoch`, and finalize the epochs before the smoothing lag."""
        starts = [start for start, _ in self._filtered_history]
        final_count = sum(start < epoch.start - SMOOTHING_LAG for start in starts)
        windows = list(zip(starts, self._smooth_probabilities(), strict=True))
        if not windows or windows[-1][0] != epoch.start:
            windows.append((epoch.start, 0.0))
        segmenter = self._segmenter
        candidates: dict[float, VisitCandidate] = {}
        for index, (start, probability) in enumerate(windows):
            if index == final_count:
                segmenter = copy(segmenter)
            for candidate in segmenter.add_window(start, start + EPOCH, probability > _THRESHOLD):
                candidates[candidate.start] = candidate
        del self._filtered_history[:final_count]
        return build_result(min([windows[0][0], *candidates]), list(candidates.values()))

    def _smooth_probabilities(self) -> list[float]:
        """Run the backward pass over `_filtered_history`. It restarts at each missing epoch."""
        smoothed: list[float] = []
        next_start = None
        for start, filtered in reversed(self._filtered_history):
            correction = 1.0
            if next_start == start + EPOCH:
                predicted = _predict_probability(filtered)
                stay = (1 - DEPARTURE_PROBABILITY) * smoothed[-1] / predicted
                leave = DEPARTURE_PROBABILITY * (1 - smoothed[-1]) / (1 - predicted)
                correction = stay + leave
            smoothed.append(filtered * correction)
            next_start = start
        return smoothed[::-1]

    def _update_model(self, epoch: Epoch) -> None:
        """Filter an observed epoch, and add it to the sufficient statistics."""
        jump_count = min(self._count_jumps(epoch), _MAX_JUMP_COUNT)
        visitor_jumps = 0.0
        hour_row = epoch.local_start.hour
        weekday_row = _FIRST_WEEKDAY_ROW + epoch.local_start.weekday()
        if self.training_status is None:
            self._probability, visitor_jumps = self._filter_epoch(jump_count, hour_row, weekday_row)
            self._filtered_history.append((epoch.start, self._probability))
            if self.score_listener:
                self.score_listener(
                    ScoredWindow(epoch.start, epoch.start + EPOCH, self._probability, _THRESHOLD)
                )
        self._statistics *= _DECAY_FACTOR
        self._statistics[[hour_row, weekday_row, _OVERALL_ROW]] += (jump_count - visitor_jumps, 1)
        self._statistics[_VISIT_ROW] += (visitor_jumps, self._probability)
        self._observed_seconds = min(self._observed_seconds + EPOCH, TRAINING_DURATION)

    def _count_jumps(self, epoch: Epoch) -> int:
        """Update the room adjacency and count the jumps. With two rooms, each transition is one."""
        if not (counts := epoch.transition_counts):
            return 0
        self._transition_counts.update(counts)
        adjacent = _find_spanning_tree(self._transition_counts) if self._room_count > 2 else ()
        return sum(count for key, count in counts.items() if key not in adjacent)

    def _filter_epoch(
        self, jump_count: int, hour_row: int, weekday_row: int
    ) -> tuple[float, float]:
        """Return the filtered probability of a visit, and the visitor's expected jump count."""
        overall_rate = self._estimate_rate(_OVERALL_ROW, 0, 1)
        hour_rate = self._estimate_rate(hour_row, overall_rate, 1)
        weekday_rate = self._estimate_rate(weekday_row, overall_rate, DAY / EPOCH)
        resident_rate = max(
            hour_rate * weekday_rate / overall_rate if overall_rate else 0, _MIN_RATE
        )
        visitor_rate = self._estimate_rate(
            _VISIT_ROW, 4 * max(overall_rate, _MIN_RATE), DAY / EPOCH
        )
        # One term per partition of the jumps: Poisson for the resident, geometric for the visitor.
        visitor_jumps = np.arange(jump_count + 1)
        resident_jumps = jump_count - visitor_jumps
        log_resident = resident_jumps * math.log(resident_rate) - _LOG_FACTORIALS[resident_jumps]
        log_joint = (
            log_resident
            + visitor_jumps * math.log(visitor_rate / (1 + visitor_rate))
            - math.log1p(visitor_rate)
        )
        log_scale = max(log_resident[0], log_joint.max())
        prior = _predict_probability(self._probability)
        posterior = prior * np.exp(log_joint - log_scale)
        posterior /= posterior.sum() + (1 - prior) * math.exp(log_resident[0] - log_scale)
        return float(posterior.sum()), float(posterior @ visitor_jumps)

    def _estimate_rate(self, row: int, prior_rate: float, prior_weight: float) -> float:
        """Return the mean jumps per epoch, with `prior_weight` pseudo-epochs at `prior_rate`."""
        jump_count, epoch_count = self._statistics[row].tolist()
        return float((jump_count + prior_rate * prior_weight) / (epoch_count + prior_weight))

    def set_labels(self, labels: Labels) -> None:
        """Ignore `labels`: the method is unsupervised."""

    def erase_range(self, start: float, end: float) -> None:
        self._epochs.erase_range(start, end)
        self._segmenter.erase_range(start, end)
        self._filtered_history = [
            item for item in self._filtered_history if not start - EPOCH < item[0] < end
        ]
        if start < self._epochs.processed_until <= end + EPOCH:
            self._probability = 0.0

    def serialize(self) -> JsonObject:
        return {
            "epochs": self._epochs.serialize(),
            "ongoing_run": self._segmenter.serialize(),
            "transition_counts": dict(self._transition_counts),
            "filtered_history": [list(item) for item in self._filtered_history],
            "statistics": self._statistics.tolist(),
            "observed_seconds": self._observed_seconds,
            "probability": self._probability,
        }

    def restore(self, stored: JsonObject) -> None:
        self._epochs.restore(stored["epochs"])
        self._segmenter.restore(stored["ongoing_run"])
        self._transition_counts = Counter(stored["transition_counts"])
        self._filtered_history = [(start, value) for start, value in stored["filtered_history"]]
        self._statistics = np.array(stored["statistics"], float).reshape(self._statistics.shape)
        self._observed_seconds = stored["observed_seconds"]
        self._probability = stored["probability"]


def _predict_probability(probability: float) -> float:
    """Return the probability of a visit in the next epoch, given that of the current one."""
    return probability * (1 - DEPARTURE_PROBABILITY) + (1 - probability) * ARRIVAL_PROBABILITY


def _find_spanning_tree(transition_counts: Counter[str]) -> set[str]:
    """Return the transition keys of the rooms' maximum spanning tree, by Kruskal's algorithm."""
    tree: set[str] = set()
    components: dict[str, set[str]] = {}
    for key in sorted(transition_counts, key=lambda key: (-transition_counts[key], key)):
        first, second = (components.setdefault(room, {room}) for room in key[1:].split("-"))
        if first is not second:
            tree.add(key)
            first |= second
            components.update(dict.fromkeys(second, first))
    return tree
