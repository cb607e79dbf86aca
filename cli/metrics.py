"""Evaluates detected visits against the ground truth."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from statistics import median

import numpy as np

from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.intervals import clip_intervals, merge_intervals, sum_durations
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

from .errors import InputError
from .output import explain_missing_result
from .replay import Replay

MIN_MATCH_OVERLAP = 0.3
"""The intersection over union at which a detected visit matches an actual one."""


@dataclass(frozen=True)
class Metrics:
    """The accuracy of a method. A ratio is None if its denominator is zero."""

    accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    f_score: float | None
    visit_recall: float | None
    visit_precision: float | None
    visit_f1: float | None
    false_a_week: float | None
    edge_minutes: float | None
    roc_auc: float | None
    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int


@dataclass(frozen=True)
class Evaluation:
    """The raw results of a method on one home, which can be pooled with those of other homes."""

    hours: list[tuple[bool, bool, float | None]]
    """For each hour: whether it has an actual visit, whether it has a detection, and its score."""
    actual_count: int
    detected_count: int
    false_count: int
    """The number of detections that overlap no actual visit."""
    matches: list[tuple[Interval, Interval]]


def select_test_hours(results: Sequence[Replay]) -> tuple[float, list[int]]:
    """Return the time after the labels and all training, and the observed hours since."""
    first = results[0]
    start_times = [
        result.status_intervals[EngineStatus.MONITORING][0][0]
        for result in results
        if result.monitored_seconds
    ]
    if not start_times:
        raise InputError(f"none of this history could be judged. {explain_missing_result(first)}")
    start = max(*start_times, first.labelled_until)
    hours = [hour.start for hour in first.hours if hour.start >= start]
    if not hours:
        raise InputError("no history is left to score after the diary and the time for learning")
    return start, hours


def evaluate_replay(
    result: Replay, ground_truth: list[Interval], start: float, hours: list[int]
) -> Evaluation:
    """Evaluate `hours` and the visits from `start`. An hour is positive if any part of it is."""
    intervals = result.visit_intervals
    scores = _compute_hourly_scores(result)
    actual = select_test_visits(ground_truth, start, result)
    detected = select_test_visits(intervals, start, result)
    return Evaluation(
        [
            (
                bool(clip_intervals(ground_truth, hour, hour + HOUR)),
                bool(clip_intervals(intervals, hour, hour + HOUR)),
                scores.get(hour),
            )
            for hour in hours
        ],
        len(actual),
        len(detected),
        sum(not clip_intervals(ground_truth, *interval) for interval in detected),
        _match_visits(actual, detected),
    )


def compute_metrics(evaluations: Sequence[Evaluation]) -> Metrics:
    """Return the metrics of the pooled hours and visits of `evaluations`."""
    hours = [hour for evaluation in evaluations for hour in evaluation.hours]
    matches = [match for evaluation in evaluations for match in evaluation.matches]
    actual_count = sum(evaluation.actual_count for evaluation in evaluations)
    detected_count = sum(evaluation.detected_count for evaluation in evaluations)
    false_count = sum(evaluation.false_count for evaluation in evaluations)
    positive_count = sum(is_actual for is_actual, _, _ in hours)
    flagged_count = sum(is_detected for _, is_detected, _ in hours)
    true_positives = sum(is_actual and is_detected for is_actual, is_detected, _ in hours)
    true_negatives = len(hours) - positive_count - flagged_count + true_positives
    edge_errors = [
        abs(detected_edge - actual_edge) / MINUTE
        for match in matches
        for detected_edge, actual_edge in zip(*match, strict=True)
    ]
    return Metrics(
        accuracy=_divide(true_positives + true_negatives, len(hours)),
        sensitivity=_divide(true_positives, positive_count),
        specificity=_divide(true_negatives, len(hours) - positive_count),
        precision=_divide(true_positives, flagged_count),
        f_score=_divide(2 * true_positives, positive_count + flagged_count),
        visit_recall=_divide(len(matches), actual_count),
        visit_precision=_divide(len(matches), detected_count),
        visit_f1=_divide(2 * len(matches), actual_count + detected_count),
        false_a_week=_divide(false_count, len(hours) * HOUR / (7 * DAY)),
        edge_minutes=median(edge_errors) if edge_errors else None,
        roc_auc=compute_roc_auc(
            [score for is_actual, _, score in hours if is_actual and score is not None],
            [score for is_actual, _, score in hours if not is_actual and score is not None],
        ),
        true_positives=true_positives,
        false_negatives=positive_count - true_positives,
        false_positives=flagged_count - true_positives,
        true_negatives=true_negatives,
    )


def compute_roc_auc(positive_scores: list[float], negative_scores: list[float]) -> float | None:
    """Return the probability that a positive outscores a negative. A tie counts as half."""
    negatives = np.sort(negative_scores)
    below = negatives.searchsorted(positive_scores, "left").sum()
    not_above = negatives.searchsorted(positive_scores, "right").sum()
    return _divide(int(below + not_above), 2 * len(positive_scores) * len(negative_scores))


def _compute_hourly_scores(result: Replay) -> dict[int, float]:
    """Return, by hour start, the highest score in the hour, relative to its threshold."""
    has_thresholds = any(window.threshold is not None for window in result.scores)
    scores: dict[int, float] = {}
    for start, end, value, threshold in result.scores:
        if threshold is not None or not has_thresholds:
            margin = value - (threshold or 0)
            for hour in range(int(start // HOUR) * HOUR, int(end), HOUR):
                scores[hour] = max(margin, scores.get(hour, margin))
    return scores


def select_test_visits(visits: list[Interval], start: float, result: Replay) -> list[Interval]:
    """Return the `visits` from `start` on, except those that lie entirely in missing data."""
    missing_data = result.missing_data
    return [
        (visit_start, visit_end)
        for visit_start, visit_end in visits
        if visit_start >= start
        and sum_durations(clip_intervals(missing_data, visit_start, visit_end))
        < visit_end - visit_start
    ]


def _match_visits(
    actual: list[Interval], detected: list[Interval]
) -> list[tuple[Interval, Interval]]:
    """Return one-to-one pairs of a detected and an actual visit, chosen greedily by overlap."""
    matches: dict[Interval, Interval] = {}
    for visit in actual:
        first_index = bisect_right(detected, visit[0], key=itemgetter(1))
        end_index = bisect_left(detected, visit[1], key=itemgetter(0))
        overlaps = [
            (
                sum_durations(clip_intervals([detection], *visit))
                / sum_durations(merge_intervals([detection, visit])),
                detection,
            )
            for detection in detected[first_index:end_index]
            if detection not in matches
        ]
        overlap, best_detection = max(overlaps, default=(0, visit))
        if overlap >= MIN_MATCH_OVERLAP:
            matches[best_detection] = visit
    return list(matches.items())


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
