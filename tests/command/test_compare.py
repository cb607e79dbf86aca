import csv
import json
from random import Random

import pytest

from tests.engine.frames import build_layout
from visitor_detection.command import compare
from visitor_detection.command.api import random_splits, read_home, read_visits
from visitor_detection.command.methods import METHOD_NAMES
from visitor_detection.command.metrics import Metrics, compute_metrics, evaluate_replay
from visitor_detection.command.replay import Replay
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.baselines.windows import EPOCH
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.units import DAY, HOUR
from visitor_detection.engine.visits.models import Visit

pytestmark = pytest.mark.slow


def convert_hours_to_seconds(*intervals):
    return [(start * HOUR, end * HOUR) for start, end in intervals]


def test_metrics_match_worked_example():
    ground_truth = convert_hours_to_seconds((1, 2), (10, 12), (20, 24), (30, 31), (86.2, 86.8))
    detected = convert_hours_to_seconds((10, 12.5), (20, 21), (40, 41))
    visits = [Visit("", *interval) for interval in detected]
    result = Replay(build_layout(), DetectionSettings(), 0, 90 * HOUR, queries=None, visits=visits)
    result.status_intervals[EngineStatus.NO_DATA] = convert_hours_to_seconds((86, 90))
    evaluation = evaluate_replay(
        result, ground_truth, 2 * HOUR, list(range(2 * HOUR, 86 * HOUR, HOUR))
    )
    assert compute_metrics([evaluation]) == Metrics(
        accuracy=78 / 84,
        sensitivity=3 / 7,
        specificity=75 / 77,
        precision=3 / 5,
        f_score=0.5,
        visit_recall=1 / 3,
        visit_precision=1 / 3,
        visit_f1=1 / 3,
        false_a_week=2,
        edge_minutes=15,
        roc_auc=None,
        true_positives=3,
        false_negatives=4,
        false_positives=2,
        true_negatives=75,
    )


def parse_table(response):
    rows = [line.split() for line in response.out.splitlines()]
    cells = {}
    for row in rows:
        # A note can also start with the name of a method.
        if len(row) > 1 and row[0] in METHOD_NAMES and not row[1].isalpha():
            cells.setdefault(row[0], []).extend(row[1:])
    return cells


def test_table_has_row_for_every_method(run_command, home_directory):
    rows = parse_table(run_command("compare", home_directory, "--diary", 3))
    assert list(rows) == list(METHOD_NAMES)
    assert all(len(row) == 15 and 0.5 < float(row[0]) <= 1 for row in rows.values())
    assert all(0 < float(row[10]) <= 1 for row in rows.values())
    assert float(rows["auto"][10]) > 0.8
    assert len({sum(map(int, row[11:])) for row in rows.values()}) == 1


def test_svm_without_diary_has_note(run_command, home_directory):
    response = run_command("compare", home_directory)
    assert set(parse_table(response)["svm"]) == {"-"}
    assert "Too little diary" in response.out


def test_missing_ground_truth_is_rejected(run_command, home_directory):
    (home_directory / "visits.csv").unlink()
    assert "has no visits.csv" in run_command("compare", home_directory).err


@pytest.mark.parametrize(
    ("rows", "message"), [(None, "no history is left"), (20, "Too little history")]
)
def test_history_without_test_hours_is_rejected(run_command, home_directory, rows, message):
    header, *lines = (home_directory / "history.csv").read_text().splitlines()
    lines.sort(key=lambda line: line.rsplit(",")[-1])
    (home_directory / "history.csv").write_text("\n".join([header, *lines[:rows]]))
    response = run_command("compare", home_directory, "--diary", 9)
    assert response.exit_status == 1
    assert message in response.err


def test_json_and_csv_match_table_and_splits(run_command, home_directory, monkeypatch):
    monkeypatch.setattr(compare, "METHOD_NAMES", ["mpe", "svm"])
    (home_directory / "visits.csv").rename(home_directory / "real.csv")
    options = ("compare", home_directory, "--visits", home_directory / "real.csv", "--splits", 20)
    table = run_command(*options)
    response = json.loads(run_command(*options, "--json").out)
    rows = {
        row["method"]: row
        for row in csv.DictReader(run_command(*options, "--csv").out.splitlines())
    }
    metrics = response["methods"]["mpe"]
    assert [round(value, 2) for value in metrics.values()] == list(
        map(float, parse_table(table)["mpe"])
    )
    assert {name: float(rows["mpe"][name]) for name in metrics} == metrics
    assert (response["methods"]["svm"], rows["svm"]["accuracy"]) == (None, "")
    all_day = response["splits"]["24-hour"]
    daytime = response["splits"]["daytime"]
    assert all_day["alone"] > daytime["alone"]
    mean, low, high = all_day["specificity"].values()
    assert 0.5 < low < mean < high <= 1
    assert f"{mean:.2f} ({low:.2f} to {high:.2f})" in table.out
    assert float(rows["svm splits 24-hour"]["specificity_low"]) == low


def test_splits_score_random_labels_at_chance(template_directory):
    home = read_home(template_directory)
    real = read_visits(template_directory / "visits.csv", home)
    first = home.changes[0][0] // EPOCH * EPOCH
    scattered = sorted(Random(1).sample(range(int(first), int(first) + 5 * DAY, EPOCH), 60))
    actual_rates, random_rates = (
        random_splits(home, visits, 30)["24-hour"]
        for visits in (real, [(start, start + EPOCH) for start in scattered])
    )
    assert actual_rates.sensitivity.mean + actual_rates.specificity.mean > 1.4
    assert random_rates.sensitivity.mean + random_rates.specificity.mean == pytest.approx(
        1, abs=0.15
    )
    assert random_splits(home, [], 5) == {"24-hour": None, "daytime": None}
