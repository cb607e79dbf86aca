"""Compares the speed of the entropy functions with antropy's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from antropy import perm_entropy
import numpy as np

from visitor_detection.engine.detectors.baselines import entropy

from .timing import Result, measure_cpu_times

HOURS_PER_YEAR = 8760


def _compute_reference_multiscale(windows: Any) -> Any:
    """Return the mean of antropy's permutation entropy over the scales, as it has no MPE."""
    total = perm_entropy(windows, normalize=True)
    for scale in entropy.DEFAULT_SCALES[1:]:
        coarse = windows.reshape(*windows.shape[:-1], -1, scale).sum(axis=-1)
        total = total + perm_entropy(coarse, normalize=True)
    return total / len(entropy.DEFAULT_SCALES)


def measure_entropy() -> Iterator[Result]:
    year_windows = np.random.default_rng(1).integers(0, 5, (HOURS_PER_YEAR, 60)) * 2 + 1
    implementations: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
        "PerEn": (entropy.compute_permutation_entropy, partial(perm_entropy, normalize=True)),
        "MPE": (entropy.compute_multiscale_entropy, _compute_reference_multiscale),
    }
    for name, (function, reference) in implementations.items():
        for size, windows, calls in (
            ("one window", year_windows[0], 500),
            ("8,760 windows", year_windows, 3),
        ):
            np.testing.assert_allclose(function(windows), reference(windows), atol=1e-9)
            own_time, reference_time = measure_cpu_times(
                9, partial(function, windows), partial(reference, windows), calls=calls
            )
            detail = f"{own_time * 1e6:,.0f} µs against {reference_time * 1e6:,.0f} µs"
            yield Result(
                f"{name}, {size}: speed against antropy",
                reference_time / own_time,
                "x",
                None,
                3,
                detail,
            )
