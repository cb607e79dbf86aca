"""Shannon, permutation and multiscale permutation entropy.

Each public function returns a float for a series of shape (sample_count,), and an array of shape
(row_count,) for input of shape (row_count, sample_count).
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DEFAULT_SCALES = (1, 2, 3)
"""Larger scales leave too few patterns in a series of 60 samples."""
MAX_ORDER = 7
_BLOCK_SIZE = 1 << 15
"""The number of samples per block of rows, chosen to fit the CPU cache."""

Array = NDArray[Any]


def compute_shannon_entropy(series: ArrayLike) -> Any:
    """Return the entropy of the value frequencies in `series`, in bits."""
    return _apply_in_blocks(_compute_value_entropy, np.asarray(series))


def compute_permutation_entropy(series: ArrayLike, order: int = 3, delay: int = 1) -> Any:
    """Return the entropy of the ordinal patterns, from 0 to 1. Ties are ranked by index."""
    return compute_multiscale_entropy(series, order, delay, (1,))


def compute_multiscale_entropy(
    series: ArrayLike, order: int = 3, delay: int = 1, scales: Sequence[int] = DEFAULT_SCALES
) -> Any:
    """Return the mean permutation entropy of `series` coarse-grained at each of `scales`.

    A scale at which the series is shorter than one pattern is skipped.
    """
    if not 2 <= order <= MAX_ORDER or delay < 1 or min(scales, default=0) < 1:
        raise ValueError(
            f"order must be 2 to {MAX_ORDER}, and delay and scales at least 1; "
            f"got order={order}, delay={delay}, scales={tuple(scales)}"
        )
    values = np.asarray(series)
    sample_count = values.shape[-1]
    valid_scales = [scale for scale in scales if sample_count // scale > (order - 1) * delay]
    if not valid_scales:
        raise ValueError(
            f"a series of {sample_count} samples is too short for "
            f"order={order}, delay={delay}, scales={tuple(scales)}"
        )
    return _apply_in_blocks(partial(_compute_pattern_entropy, order, delay, valid_scales), values)


def _apply_in_blocks(function: Callable[[Array], Any], values: Array) -> Any:
    if values.ndim == 1:
        return float(function(values))
    blocks = np.array_split(values, values.size // _BLOCK_SIZE + 1)
    return np.concatenate([function(block) for block in blocks])


def _compute_value_entropy(values: Array) -> Any:
    alphabet, symbols = np.unique(values, return_inverse=True)
    return _compute_symbol_entropy(symbols, len(alphabet))


def _compute_pattern_entropy(order: int, delay: int, scales: list[int], values: Array) -> Any:
    pattern_count = math.factorial(order)
    total_bits = 0.0
    for scale in scales:
        coarse = _coarse_grain(values, scale) if scale > 1 else values
        total_bits += _compute_symbol_entropy(_encode_patterns(coarse, order, delay), pattern_count)
    return total_bits / (math.log2(pattern_count) * len(scales))


def _coarse_grain(values: Array, scale: int) -> Array:
    """Return the sums of consecutive blocks. They rank like means, and preserve ties exactly."""
    end = values.shape[-1] // scale * scale
    sums: Array = values[..., :end:scale].astype(np.promote_types(values.dtype, np.int64))
    for offset in range(1, scale):
        sums += values[..., offset:end:scale]
    return sums


def _encode_patterns(values: Array, order: int, delay: int) -> Array:
    """Return the Lehmer code of each ordinal pattern, computed without sorting."""
    inversions = (values[..., :-delay] > values[..., delay:]).view(np.uint8)
    codes = inversions
    for position in range(2, order):
        lag = position * delay
        is_inverted = values[..., :-lag] > values[..., lag:]
        inversions = inversions[..., :-delay] + is_inverted.view(np.uint8)
        codes = codes[..., delay:] + inversions * _get_digit_weight(position)
    return codes


@lru_cache(MAX_ORDER)
def _get_digit_weight(position: int) -> Array:
    """Return `position` factorial, in the smallest dtype that holds the resulting codes."""
    return np.array(math.factorial(position), np.min_scalar_type(math.factorial(position + 1)))


def _compute_symbol_entropy(symbols: Array, alphabet_size: int) -> Any:
    """Return the entropy in bits along the last axis of integers in `range(alphabet_size)`."""
    terms = _build_entropy_terms(symbols.shape[-1])
    if symbols.ndim == 1:
        return sum(terms.take(np.bincount(symbols)).tolist())
    row_count = len(symbols)
    bins = symbols + np.arange(row_count)[:, None] * alphabet_size
    counts = np.bincount(bins.ravel(), minlength=row_count * alphabet_size)
    return terms.take(counts).reshape(row_count, alphabet_size) @ np.ones(alphabet_size)


@lru_cache(32)
def _build_entropy_terms(sample_count: int) -> Array:
    """Return -p log2(p) for p = 0, 1 / `sample_count`, ..., 1."""
    probabilities = np.arange(1, sample_count + 1) / sample_count
    return np.concatenate(([0.0], probabilities * np.log2(1 / probabilities)))
