"""Explains a visit by comparing its motion with the resident's baseline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...reasons import Reason, ReasonCode
from .features import FeatureExtractor, PackedWindowsBySensor, combine_by_room, dilate_bits
from .frames import BINS_PER_FRAME, Array

_BINS_PER_MINUTE = BINS_PER_FRAME // 2
_MINUTE_MASKS = [(1 << _BINS_PER_MINUTE) - 1 << shift for shift in (1, 1 + _BINS_PER_MINUTE)]
"""The first two minutes of a window. Later motion may not be certain until a hold time ends."""
_MIN_MOTION_RATIO = 1.5
_MIN_SIMULTANEOUS_RATIO = 2
_MIN_SIMULTANEOUS_MINUTES = 2
_MIN_ACTIVE_WINDOWS = 3


@dataclass(frozen=True)
class MotionBaseline:
    """Mean motion statistics of the resident alone and awake."""

    simultaneous_minutes: list[float]
    """For each pair of rooms, the minutes per frame with motion in both."""
    room_motion_bins: list[float]
    """For each room, the bins with motion per window in which the room is active."""
    total_motion_bins: float
    """The bins with motion per window, summed over the rooms."""


def measure_baseline(extractor: FeatureExtractor, windows: PackedWindowsBySensor) -> MotionBaseline:
    """Return the statistics of the one-person samples `windows`."""
    window_count = windows.shape[1]
    simultaneous, motion_bins, active_windows = _count_motion(extractor, windows)
    return MotionBaseline(
        simultaneous_minutes=(simultaneous / window_count).round(4).tolist(),
        room_motion_bins=(motion_bins / np.maximum(active_windows, 1)).round(3).tolist(),
        total_motion_bins=round(float(motion_bins.sum()) / window_count, 3),
    )


def build_motion_reasons(
    extractor: FeatureExtractor,
    baseline: MotionBaseline,
    windows: PackedWindowsBySensor,
    room_names: Sequence[str],
) -> list[Reason]:
    """Return the statistics of a visit's `windows` that clearly exceed `baseline`."""
    window_count = windows.shape[1]
    if not window_count:
        return []
    simultaneous, motion_bins, active_windows = _count_motion(extractor, windows)
    reasons = []

    expected = np.array(baseline.simultaneous_minutes) * window_count
    exceeds = simultaneous >= np.maximum(
        _MIN_SIMULTANEOUS_MINUTES, _MIN_SIMULTANEOUS_RATIO * expected
    )
    if exceeds.any():
        pair = np.argmax((simultaneous - expected) * exceeds)
        rooms = tuple(room_names[indices[pair]] for indices in extractor.room_pairs)
        reasons.append(Reason(ReasonCode.ROOMS_TOGETHER, rooms, int(simultaneous[pair])))

    expected = np.array(baseline.room_motion_bins) * active_windows
    exceeds = (motion_bins >= _MIN_MOTION_RATIO * expected) & (expected > 0)
    exceeds &= active_windows >= _MIN_ACTIVE_WINDOWS
    expected_total = baseline.total_motion_bins * window_count
    if exceeds.any():
        room = int(np.argmax((motion_bins - expected) * exceeds))
        ratio = round(float(motion_bins[room] / expected[room]), 1)
        reasons.append(Reason(ReasonCode.MORE_MOVEMENT, (room_names[room],), ratio))
    elif motion_bins.sum() >= _MIN_MOTION_RATIO * expected_total > 0:
        ratio = round(float(motion_bins.sum()) / expected_total, 1)
        reasons.append(Reason(ReasonCode.MORE_ACTIVITY, (), ratio))
    return reasons


def _count_motion(
    extractor: FeatureExtractor, windows: PackedWindowsBySensor
) -> tuple[Array, Array, Array]:
    """Return the simultaneous minutes per room pair, and motion bins and windows per room."""
    onsets, sustained = extractor.find_motion(windows)
    motion = combine_by_room(onsets | sustained, extractor.room_offsets, axis=0)
    dilated = dilate_bits(motion, 1)
    first, second = extractor.room_pairs
    both = dilated[first] & dilated[second]
    simultaneous = np.count_nonzero([both & mask for mask in _MINUTE_MASKS], axis=(0, 2))
    return simultaneous, np.bitwise_count(motion).sum(axis=1), np.count_nonzero(motion, axis=1)
