"""Normalizes each frame's motion against the home's recent frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...units import HOUR
from .features import combine_by_room, pack_windows
from .frames import (
    BINS_PER_FRAME,
    BYTE_SCALE,
    CONTEXT_FRAMES,
    FRAME_SECONDS,
    ONSET_BIT,
    Array,
    Frames,
)
from .hyperparameters import Hyperparameters

_WINDOW_BINS = 64
_PRIOR_COUNT = 5
"""A histogram with this many samples gives quantiles halfway between its own and 0.5."""
_SHIFT_UPDATE_FRAMES = HOUR // FRAME_SECONDS
_DOOR_MARGIN_FRAMES = 3
_HALF_WEIGHT_SHIFT = 1.5
"""A guest who stays for days causes a smaller logit shift than this, and crosstalk a larger."""


@dataclass(frozen=True)
class ActivityQuantiles:
    """Lookup tables from a number of bins with motion to its quantile, times `BYTE_SCALE`."""

    room_offsets: Array
    by_room: Array
    """Among the windows in which each room was the most active, shape (n_rooms, 65)."""
    total: Array
    """Among the frames with motion, summed over the rooms, shape (24 * n_rooms + 1,)."""

    @classmethod
    def fit(cls, context: Frames, room_offsets: Array) -> Self:
        """Count the frames of `context`, which follow its first `CONTEXT_FRAMES`."""
        rooms, room_bins, total_bins = _count_motion_bins(context, room_offsets)
        shape = (len(room_offsets), _WINDOW_BINS + 1)
        cells = np.ravel_multi_index((rooms, room_bins), shape)
        by_room = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        total = np.bincount(total_bins, minlength=BINS_PER_FRAME * len(room_offsets) + 1)
        return cls(room_offsets, _compute_quantiles(by_room), _compute_quantiles(total))

    def transform(self, context: Frames) -> tuple[Array, Array]:
        """Return the quantiles of the most active room and of all motion, shape (n_frames,)."""
        rooms, room_bins, total_bins = _count_motion_bins(context, self.room_offsets)
        return self.by_room[rooms, room_bins], self.total[total_bins]


def _count_motion_bins(context: Frames, room_offsets: Array) -> tuple[Array, Array, Array]:
    """Return the most active room of each window, its bins, and each frame's bins in all rooms."""
    window_bins = np.bitwise_count(combine_by_room(pack_windows(context), room_offsets, axis=1))
    motion = context["motion"][CONTEXT_FRAMES:] & ONSET_BIT - 1
    frame_bins = np.bitwise_count(combine_by_room(motion, room_offsets, axis=1))
    return window_bins.argmax(axis=1), window_bins.max(axis=1), frame_bins.sum(axis=1, dtype=int)


def _compute_quantiles(histograms: Array) -> Array:
    """Return the mid-rank of each value along the last axis. No motion has the quantile 0."""
    counts = histograms[..., 1:]
    ranks = counts.cumsum(axis=-1) - counts / 2 + _PRIOR_COUNT / 2
    quantiles = np.zeros(histograms.shape)
    quantiles[..., 1:] = ranks / (counts.sum(axis=-1, keepdims=True) + _PRIOR_COUNT)
    return np.asarray(np.rint(BYTE_SCALE * quantiles))


def compute_hsmm_weights(logit_shifts: Array) -> Array:
    """Return the factor on the occupancy model's probability of a visit that starts at a shift.

    That model sees the logits without the shift, so that a long stay does not fade.
    """
    return np.asarray(1 / (1 + (logit_shifts.astype(float) / _HALF_WEIGHT_SHIFT) ** 4))


def find_shift_updates(frames: Frames) -> list[int]:
    """Return the indices of the frames at which the logit shift is estimated again."""
    return [*(frames["number"] % _SHIFT_UPDATE_FRAMES == 0).nonzero()[0].tolist()]


def estimate_logit_shifts(
    frames: Frames, logits: Array, indices: list[int], hyperparameters: Hyperparameters
) -> list[float]:
    """Return how far the logits before each of `indices` exceed those of one person.

    A sensor that becomes more sensitive raises the logits all day, whereas a visit raises too few
    of them to move `drift_quantile`.
    """
    usable = frames["window_observed"] & (frames["activity"] > 0) & ~frames["has_opening"]
    usable &= frames["frames_since_door"] > _DOOR_MARGIN_FRAMES
    (positions,) = usable.nonzero()
    samples = logits[positions]
    sample_count = hyperparameters.drift_frames
    shifts = []
    for end in positions.searchsorted(indices).tolist():
        recent = samples[max(0, end - sample_count) : end]
        # Missing samples count as low logits.
        rank = len(recent) - round((1 - hyperparameters.drift_quantile) * sample_count)
        quantile = np.partition(recent, rank)[rank] if rank >= 0 else 0
        shifts.append(max(0.0, float(quantile) - hyperparameters.drift_reference_logit))
    return shifts
