import json
from pathlib import Path

import numpy as np
import pytest

from visitor_detection.engine.detectors.baselines import entropy

CASES = json.loads((Path(__file__).parent / "entropy_vectors.json").read_text())["cases"]


def approx_exact(value):
    return pytest.approx(value, abs=1e-9, rel=0)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_entropies_match_reference_values(case):
    series = case["series"]
    order = case["m"]
    delay = case["delay"]
    assert entropy.compute_shannon_entropy(series) == approx_exact(case["shannon_bits"])
    assert entropy.compute_permutation_entropy(series, order, delay) == approx_exact(
        case["perm_entropy_normalised"]
    )
    by_scale = {row["scale"]: row["normalised"] for row in case["mpe"]}
    for scale, value in by_scale.items():
        assert entropy.compute_multiscale_entropy(series, order, delay, [scale]) == approx_exact(
            value
        )
    first_three = [value for scale, value in by_scale.items() if scale <= 3]
    assert entropy.compute_multiscale_entropy(series, order, delay) == approx_exact(
        np.mean(first_three)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "measure",
    [
        entropy.compute_shannon_entropy,
        entropy.compute_permutation_entropy,
        entropy.compute_multiscale_entropy,
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.int64, float])
def test_batch_matches_single_rows(measure, dtype):
    windows = np.random.default_rng(1).choice([1, 3, 99, 201], (1200, 60))
    assert measure(windows.astype(dtype)) == approx_exact(
        [measure(row) for row in windows.tolist()]
    )


@pytest.mark.parametrize("order", range(2, entropy.MAX_ORDER + 1))
def test_patterns_match_stable_sort(order):
    series = np.random.default_rng(order).integers(0, 4, 3000)
    windows = np.lib.stride_tricks.sliding_window_view(series, 2 * order - 1)[:, ::2]
    _, counts = np.unique(windows.argsort(kind="stable"), axis=0, return_counts=True)
    frequencies = counts / counts.sum()
    expected = -frequencies @ np.log2(frequencies) / np.log2(np.arange(1, order + 1)).sum()
    assert entropy.compute_permutation_entropy(series, order, delay=2) == approx_exact(expected)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([1, 3], {}, "too short"),
        ([1] * 60, {"order": 1}, "order"),
        ([1] * 60, {"delay": 0}, "delay"),
    ],
)
def test_invalid_parameters_are_rejected(series, options, message):
    with pytest.raises(ValueError, match=message):
        entropy.compute_permutation_entropy(series, **options)
