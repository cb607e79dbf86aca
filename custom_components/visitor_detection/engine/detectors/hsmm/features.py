"""Features of 320-second motion windows, each packed into one 64-bit word per sensor."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from .frames import BIN_SECONDS, BINS_PER_FRAME, ONSET_BIT, Array, Frames

PackedWindows = Array
"""uint64, shape (n_windows, n_sensors). Each bit is one bin, and the lowest is the earliest."""
PackedWindowsBySensor = Array
"""The transpose, shape (n_sensors or n_rooms, n_windows), which is faster to reduce."""

WINDOW_BINS: Final = 64

_MAX_HOLD_BINS = 50
_BIT_COUNTS = np.arange(WINDOW_BINS + 1)
_LINEAR = _BIT_COUNTS / WINDOW_BINS
_SQUARE_ROOT = np.sqrt(_LINEAR)
# A second person adds little to a sensor that is mostly on, so hinges expand the top of the range.
_HINGES = tuple(np.maximum(_LINEAR - knot, 0) / (1 - knot) for knot in (0.3, 0.6, 0.85))
_BASIS_FUNCTIONS = (
    (_SQUARE_ROOT,),
    (_LINEAR, _SQUARE_ROOT),
    (_LINEAR, _SQUARE_ROOT, *_HINGES),
    (np.minimum(_BIT_COUNTS, 4) / 4,),
    (_BIT_COUNTS > 0, _BIT_COUNTS >= 0),
)
"""For each group of `_compute_words`, the functions of a word's bit count that are features."""
_LOW_BIT_MASKS = np.array([(1 << count) - 1 for count in range(WINDOW_BINS + 1)], np.uint64)


def pack_windows(context: Frames) -> PackedWindows:
    """Return the window that ends with each frame of `context[CONTEXT_FRAMES:]`."""
    bins = (context["motion"] & ONSET_BIT - 1).astype(np.uint64)
    own_shift = WINDOW_BINS - BINS_PER_FRAME
    windows: Array = bins[:-2] >> 3 * BINS_PER_FRAME - WINDOW_BINS
    windows |= bins[1:-1] << own_shift - BINS_PER_FRAME
    windows |= bins[2:] << own_shift
    return windows


def find_room_offsets(sensor_rooms: Sequence[int]) -> Array:
    """Return the index of each room's first sensor. The sensors are grouped by room."""
    return np.flatnonzero(np.diff(sensor_rooms, prepend=-1))


def combine_by_room(bits: Array, room_offsets: Array, axis: int) -> Array:
    """Return the bitwise OR of each room's sensors along `axis`."""
    if len(room_offsets) == bits.shape[axis]:
        return bits
    return np.asarray(np.bitwise_or.reduceat(bits, room_offsets, axis=axis))


def add_hold_margin(hold_seconds: Any) -> Any:
    """Return the time on, in seconds, above which a sensor has detected a second movement."""
    return 1.15 * hold_seconds + 2


def dilate_bits(words: Array, distance: int) -> Array:
    """Also set the bits that are exactly `distance` bins before and after each set bit."""
    return np.asarray(words | words << distance | words >> distance)


def _fill_between_bits(words: Array) -> Array:
    """Set every bit from the lowest set bit to the highest."""
    # Without adjacent set bits, the conversion to float cannot round up to the next power of 2.
    _, bit_lengths = np.frexp((words & ~(words >> 1)).astype(float))
    return np.asarray(_LOW_BIT_MASKS[bit_lengths] & (words | -words))


class FeatureExtractor:
    """Derives words from a window by bit operations, and features from their bit counts."""

    def __init__(self, sensor_rooms: Sequence[int], hold_seconds: Sequence[float]) -> None:
        rooms = np.array(sensor_rooms)
        self.room_offsets = find_room_offsets(sensor_rooms)
        self.room_pairs = np.triu_indices(len(self.room_offsets), 1)
        self._same_room_pairs = np.nonzero(np.triu(rooms[:, None] == rooms, 1))

        # Erosion by each sensor's hold time, as a sequence of shifts that double in size.
        hold_bins = np.ceil(add_hold_margin(np.array(hold_seconds)) / BIN_SECONDS - 0.4)
        hold_bins = hold_bins.clip(1, _MAX_HOLD_BINS).astype(int)
        self._erosion_shifts = []
        eroded = np.zeros_like(hold_bins)
        while (shifts := np.minimum(eroded + 1, hold_bins - eroded)).any():
            self._erosion_shifts.append(shifts.astype(np.uint64)[:, None])
            eroded += shifts

        groups = self._compute_words(np.zeros((len(rooms), 1), np.uint64))
        bases = [
            basis
            for group, basis in zip(groups, _BASIS_FUNCTIONS, strict=True)
            for words in group
            for _ in words
        ]
        self._feature_words = [word for word, basis in enumerate(bases) for _ in basis]
        self._feature_values = np.array([row for basis in bases for row in basis], np.float32)
        self._word_offsets = np.arange(len(bases))[:, None] * len(_BIT_COUNTS)

    def find_motion(self, on: PackedWindowsBySensor) -> tuple[Array, Array]:
        """Return the bins with certain motion: the onsets, and the time on before the last hold."""
        sustained = on
        for shifts in self._erosion_shifts:
            sustained = sustained & sustained >> shifts
        return on & ~(on << 1 | 1), sustained

    def _compute_words(self, on: PackedWindowsBySensor) -> tuple[list[Array], ...]:
        """Return the derived words, in one group for each entry of `_BASIS_FUNCTIONS`."""
        onsets, sustained = self.find_motion(on)
        motion = onsets | sustained
        within_5s = dilate_bits(motion, 1)
        within_10s = dilate_bits(within_5s, 1)
        rooms = combine_by_room(np.array([motion, on, within_10s]), self.room_offsets, axis=1)
        # Shape (4, n_rooms, n_windows): motion, on, motion within 10 s, motion within 30 s.
        views = np.concatenate([rooms, dilate_bits(rooms[2:], 4)])

        # The bins in which at least one, two and three rooms are set, in the last three views.
        one_room = np.bitwise_or.accumulate(views[1:], axis=1)
        two_rooms = np.bitwise_or.accumulate(views[1:, 1:] & one_room[:, :-1], axis=1)
        three_rooms = np.bitwise_or.reduce(views[1:, 2:] & two_rooms[:, :-1], axis=1, keepdims=True)
        room_counts = np.concatenate([one_room[:, -1:], two_rooms[:, -1:], three_rooms], axis=1)

        views[1] = _fill_between_bits(views[0])
        first = views.take(self.room_pairs[0], axis=1)
        second = views.take(self.room_pairs[1], axis=1)
        pairs = first & second
        # One room has motion between two movements in the other.
        interleaved = (first[2] & second[1], second[2] & first[1])
        only_pair = pairs[2] & ~three_rooms[1]
        only_room = views[2] & ~np.bitwise_or.reduce(two_rooms[1], axis=0)
        left, right = self._same_room_pairs
        same_room = within_5s.take(left, axis=0) & within_5s.take(right, axis=0)
        return (
            [pairs[0], pairs[2], pairs[3], *interleaved, only_pair, only_room, same_room],
            [sustained, within_10s, onsets, *room_counts],
            [on],
            [onsets],
            [one_room[0, -1:]],
        )

    def _count_bits(self, on: PackedWindowsBySensor) -> Array:
        """Return the bit count of each derived word, shape (n_words, n_windows)."""
        groups = self._compute_words(on)
        return np.concatenate([np.bitwise_count(words) for group in groups for words in group])

    def transform(self, windows: PackedWindows) -> Array:
        """Return the feature matrix, shape (n_windows, n_features). The last column is 1."""
        counts = self._count_bits(np.ascontiguousarray(windows.T))
        columns = np.empty((len(self._feature_values), len(windows)), np.float32)
        for values, word, column in zip(
            self._feature_values, self._feature_words, columns, strict=True
        ):
            values.take(counts[word], out=column, mode="clip")
        return columns.T

    def build_lookup_table(self, weights: Array) -> Array:
        """Return the term of `features @ weights` for each word and bit count, flattened."""
        table = np.zeros((len(self._word_offsets), len(_BIT_COUNTS)))
        np.add.at(table, self._feature_words, weights[:, None] * self._feature_values)
        return table.ravel()

    def compute_weighted_sums(self, on: PackedWindowsBySensor, lookup_table: Array) -> Array:
        """Return `features @ weights`, shape (n_windows,), without building the features."""
        return np.asarray(lookup_table.take(self._count_bits(on) + self._word_offsets).sum(axis=0))
