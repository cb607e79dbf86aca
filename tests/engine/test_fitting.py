"""The command that fits the automatic detector's weights, on simulated homes."""

import runpy

import numpy as np
import pytest

from tools.fitting.__main__ import main
from tools.fitting.evaluation import evaluate, format_calibration, format_metrics
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors.hsmm.weights import Feature, Weights
from visitor_detection.engine.units import DAY, HOUR, MINUTE


@pytest.mark.slow
def test_fit_writes_weights_and_reports_each_left_out_home(tmp_path, capsys):
    directories = [tmp_path / name for name in ("first", "second")]
    for seed, directory in enumerate(directories, 1):
        simulate(Scenario(seed=seed, days=6, other_visits=1.5)).write(directory, learning_days=2)
    output = tmp_path / "weights.py"
    main([*map(str, directories), "--output", str(output)])

    module = runpy.run_path(str(output))
    weights = Weights.from_table(module["WEIGHT_TABLE"])
    assert module["RECORDINGS"] == ("first", "second")
    assert weights.closed[Feature.EVIDENCE] > 0 > weights.closed[Feature.BIAS]
    labels = [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()]
    assert labels[1:4] == ["first", "second", "all"]


@pytest.mark.parametrize(
    ("names", "door", "message"),
    [(("flat-0", "flat-60"), True, "at least 2 flats"), (("a", "b"), False, "a door sensor")],
)
def test_fit_rejects_unsuitable_homes(tmp_path, capsys, names, door, message):
    for name in names:
        simulate(Scenario(days=2, door=door, other_visits=3)).write(tmp_path / name)
    with pytest.raises(SystemExit):
        main([*(str(tmp_path / name) for name in names), "--output", str(tmp_path / "out.py")])
    assert message in capsys.readouterr().err


def test_evaluation_counts_matches_and_ignores_brief_visits():
    labelled = np.array([(1, 1.5), (3, 3 + 3 * MINUTE / HOUR), (5, 5.1)]) * HOUR
    logged = np.array([(1, 1.4, 0), (3, 3.07, 0), (9, 10, 0)]) * HOUR
    logged[:, 2] = (0.9, 0.5, 0.3)
    evaluations = [evaluate(labelled, logged, labelled[:1], (0, 7 * DAY))]
    assert format_metrics(evaluations) == (
        "found 1 of 2, logged 2, F1 0.50, false a week 1.00, 5 to 10 minutes 0 of 1, live F1 0.87"
    )
    assert format_calibration(evaluations) == [
        "confidence 0 to 0.4: mean 0.30, 0 of 1 match a label (0.00)",
        "confidence 0.8 to 1: mean 0.90, 1 of 1 match a label (1.00)",
    ]
