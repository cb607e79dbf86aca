"""Checks of the home's configuration: sensor quality, and the number of residents."""

from collections.abc import Sequence

import numpy as np

from ...config import Layout
from ...units import HOUR
from ..base import Labels, QualityMetrics
from .classifier import TrainingData, fit_classifier
from .frames import (
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    FRAMES_PER_DAY,
    SLOTS_PER_DAY,
    Frames,
    TransitionEvent,
    build_interval_mask,
    find_runs,
    has_door_coverage,
)
from .model import OccupancyHmm
from .sampling import select_training_data
from .topology import ARRIVALS

_MIN_SAMPLES = 200
_UNDETECTED_FRAMES = 10
"""After this many inactive frames, a resident who is awake is outside the sensors' range."""

_WINDOW_DAYS = 14
_MIN_SHARED_DAYS = 8
_MIN_SHARED_FRAMES = 2 * HOUR // FRAME_SECONDS
_FULL_DAY_FRAMES = 14 * HOUR // FRAME_SECONDS
_FULL_DAY_WEIGHT = 0.6
"""The weight of a full day with a visitor, so that a guest may stay for a week."""
_LONG_DAY_FRAMES = 4 * HOUR // FRAME_SECONDS
_MIN_LONG_DAYS = 6
"""Fewer than `_MIN_SHARED_DAYS`, since a second resident is partly learnt as the first."""
_CLEARING_DAYS = 5
"""More than a weekend without a visitor shows that the second person was a guest."""
_SHIFT_START_SLOT = 6 * 4
_SHIFT_END_SLOT = 19 * 4


def measure_sensor_quality(
    layout: Layout,
    context: Frames,
    model: OccupancyHmm,
    labels: Labels,
    hold_seconds: Sequence[float],
) -> QualityMetrics | None:
    """Fit an overlay classifier on the first half of `context` and test it on the second.

    Returns None if either half has too few samples.
    """
    if len(context) < 2 * _MIN_SAMPLES:
        return None
    middle = len(context) // 2
    train, test = (
        select_training_data(
            half, model, labels, household=layout.resident_count > 1
        ).negative_samples
        for half in (context[:middle], context[middle:])
    )
    if min(len(train), len(test)) < _MIN_SAMPLES:
        return None
    data = TrainingData(train, train[:0])
    if not (classifier := fit_classifier(layout, data, hold_seconds, model.hyperparameters)):
        return None
    negatives = np.sort(classifier.compute_logits(test))
    positives = classifier.compute_logits(test | np.random.default_rng(0).permutation(test))
    ranks = (negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")) / 2

    frames = context[CONTEXT_FRAMES:]
    frames = frames[frames["room_coverage"] > 0]
    awake = (1 - frames["empty_posterior"] / BYTE_SCALE) * model.parameters.awake[frames["slot"]]
    door_monitored = has_door_coverage(frames)
    events = frames["event_posterior"] / BYTE_SCALE
    return QualityMetrics(
        float(ranks.mean() / len(negatives)),
        model.evidence_scale,
        float(np.average(frames["inactive_frames"] >= _UNDETECTED_FRAMES, weights=awake)),
        float(door_monitored.mean()),
        float(events[frames["has_opening"], ARRIVALS].sum()),
        float(events[door_monitored, TransitionEvent.SIDE_ARRIVAL].sum()),
        float(np.average(hold_seconds, weights=np.count_nonzero(frames["motion"], axis=0))),
    )


def detect_extra_residents(frames: Frames, labels: Labels, *, detected_before: bool) -> bool:
    """Return whether most recent days have hours with a visitor that the user has not confirmed."""
    day_count = min(_WINDOW_DAYS, round(len(frames) / FRAMES_PER_DAY))
    if day_count < _MIN_SHARED_DAYS:
        return False
    frames = frames[-day_count * FRAMES_PER_DAY :]
    unconfirmed = frames["visitor_posterior"] > BYTE_SCALE / 2
    unconfirmed &= ~build_interval_mask(frames, labels.visitor)
    shared = np.zeros(day_count * FRAMES_PER_DAY, bool)
    for start, end in find_runs(unconfirmed):
        if end - start > _MIN_SHARED_FRAMES and not _is_care_shift(frames, start, end):
            shared[start:end] = True

    daily_frames = shared.reshape(day_count, -1).sum(axis=1)
    day_weights = np.where(
        daily_frames >= _FULL_DAY_FRAMES, _FULL_DAY_WEIGHT, daily_frames > _MIN_SHARED_FRAMES
    )
    long_days = np.flatnonzero(daily_frames >= _LONG_DAY_FRAMES)
    recurs = len(long_days) >= _MIN_LONG_DAYS and long_days[-1] - long_days[0] >= _MIN_SHARED_DAYS
    detected = detected_before or recurs or day_weights.sum() >= _MIN_SHARED_DAYS
    return bool(detected and day_weights[-_CLEARING_DAYS:].any())


def _is_care_shift(frames: Frames, start: int, end: int) -> bool:
    """Return whether a visit starts and ends with an opening within one working day."""
    boundaries = frames[[start, min(end, len(frames) - 1)]]
    start_slot, end_slot = boundaries["slot"] % SLOTS_PER_DAY
    return bool(
        _SHIFT_START_SLOT <= start_slot < end_slot < _SHIFT_END_SLOT
        and end - start < _FULL_DAY_FRAMES
        and boundaries["has_opening"].all()
    )
