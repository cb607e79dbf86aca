"""Compares a replay with the labelled visits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from visitor_detection.engine.detectors.hsmm.crf import MATCH_IOU, compute_ious
from visitor_detection.engine.detectors.hsmm.frames import Array
from visitor_detection.engine.units import DAY, MINUTE

MIN_SCORED_SECONDS = 5 * MINUTE
"""A shorter labelled visit counts neither as found nor as missed."""
SHORT_VISIT_SECONDS = 10 * MINUTE
CONFIDENCE_BINS = (0, 0.4, 0.6, 0.8, 1)


@dataclass(frozen=True)
class Evaluation:
    """The outcome of each scored visit in one recording."""

    weeks: float
    durations: Array
    """Of the labelled visits, in seconds."""
    is_found: Array
    """For each labelled visit."""
    confidences: Array
    """Of the logged visits."""
    is_correct: Array
    """For each logged visit, whether it matches a labelled one."""
    false_count: int
    """Number of logged visits that overlap no labelled one."""
    live_minutes: tuple[int, int, int]
    """Minutes with a labelled visit, with "visitor present" on, and with both."""


def evaluate(
    labelled: Array, logged: Array, live: Array, period: tuple[float, float]
) -> Evaluation:
    """Score the visits in `period`.

    `labelled` and `live` have starts and ends, shape (n, 2). `logged` also has confidences.
    """
    start, end = period
    durations = labelled[:, 1] - labelled[:, 0]
    is_scored = (labelled[:, 0] >= start) & (durations >= MIN_SCORED_SECONDS)
    logged = logged[logged[:, 1] > start]
    ious = compute_ious(logged[:, :2], labelled)
    matches = ious >= MATCH_IOU
    is_counted = matches[:, is_scored].any(axis=1) | ~matches.any(axis=1)

    is_correct = np.zeros(len(logged), bool)
    is_found = np.zeros(len(labelled), bool)
    for index in np.flatnonzero(is_scored):
        available = ious[:, index] * ~is_correct
        if available.max(initial=0) >= MATCH_IOU:
            is_correct[available.argmax()] = True
            is_found[index] = True

    minutes = np.arange(start, end, MINUTE)
    has_visitor = _is_inside(minutes, labelled)
    is_on = _is_inside(minutes, live)
    return Evaluation(
        weeks=(end - start) / (7 * DAY),
        durations=durations[is_scored],
        is_found=is_found[is_scored],
        confidences=logged[is_counted, 2],
        is_correct=is_correct[is_counted],
        false_count=int(np.count_nonzero(~ious.any(axis=1))),
        live_minutes=(int(has_visitor.sum()), int(is_on.sum()), int((has_visitor & is_on).sum())),
    )


def _is_inside(times: Array, intervals: Array) -> Array:
    starts, ends = np.sort(intervals, axis=0).T
    return np.asarray(starts.searchsorted(times, "right") > ends.searchsorted(times, "right"))


def format_metrics(evaluations: Sequence[Evaluation]) -> str:
    """Return the pooled metrics as one line."""
    is_found = np.concatenate([item.is_found for item in evaluations])
    is_short = np.concatenate([item.durations for item in evaluations]) < SHORT_VISIT_SECONDS
    logged_count = sum(len(item.is_correct) for item in evaluations)
    weeks = sum(item.weeks for item in evaluations)
    false_count = sum(item.false_count for item in evaluations)
    labelled_minutes, live_minutes, shared_minutes = np.sum(
        [item.live_minutes for item in evaluations], axis=0
    )
    return (
        f"found {is_found.sum()} of {len(is_found)}, logged {logged_count}, "
        f"F1 {2 * is_found.sum() / max(1, len(is_found) + logged_count):.2f}, "
        f"false a week {false_count / weeks:.2f}, "
        f"5 to 10 minutes {is_found[is_short].sum()} of {is_short.sum()}, "
        f"live F1 {2 * shared_minutes / max(1, labelled_minutes + live_minutes):.2f}"
    )


def format_calibration(evaluations: Sequence[Evaluation]) -> list[str]:
    """Return for each of `CONFIDENCE_BINS` how many of its logged visits match a label."""
    confidences = np.concatenate([item.confidences for item in evaluations])
    is_correct = np.concatenate([item.is_correct for item in evaluations])
    lines = []
    for low, high in pairwise(CONFIDENCE_BINS):
        selected = (low <= confidences) & (confidences < high)
        if selected.any():
            lines.append(
                f"confidence {low} to {high}: mean {confidences[selected].mean():.2f}, "
                f"{is_correct[selected].sum()} of {selected.sum()} match a label "
                f"({is_correct[selected].mean():.2f})"
            )
    return lines
