"""Tests the published entropy method, the method parameters, ROC AUC and the research formats."""

from dataclasses import asdict
from datetime import UTC, datetime
import json
import shutil
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.engine.frames import MONDAY, build_layout
import visitor_detection as vd
from visitor_detection.command import compare
from visitor_detection.command.home import Home
from visitor_detection.command.metrics import compute_roc_auc
from visitor_detection.engine.units import DAY, HOUR, MINUTE

CASAS = """\
2012-07-20,10:00:00.5,Bedroom,ON,Sleep="end"
2012-07-20,10:00:04,Bedroom,OFF
2012-07-20,10:10:00,OutsideDoor,OPEN,Entertain_Guests="begin"
2012-07-20,10:10:02,OutsideDoor,ON
2012-07-20,10:10:05,OutsideDoor,CLOSE
2012-07-20,10:20:00,Kitchen,ON,Entertain_Guests
2012-07-20,10:40:00,KitchenATemperature,21,Entertain_Guests="end"
2012-07-20,11:00:00,Kitchen,OFF
"""
UCI = """\
Start time          \tEnd time            \tLocation\tType\t\tPlace
--------------------\t--------------------\t--------\t--------\t-----
2012-07-20 10:00:00\t2012-07-20 10:00:30\t\tDoor\t\tPIR\t\tKitchen
2012-07-20 10:00:20 \t\t2012-07-20 10:00:40\t\tDoor\t\tPIR\t\tKitchen
2012-07-20 10:01:00\t2012-07-20 10:01:00\t\tDoor\t\tPIR\t\tLiving
2012-07-20 10:02:00\t2012-07-20 10:02:04\t\tMaindoor\tMagnetic\tEntrance
"""
START = datetime(2012, 7, 20, 10, tzinfo=UTC).timestamp()


def read_sample(tmp_path, text):
    """Return the home in `text`, and its path."""
    path = tmp_path / "sample.txt"
    path.write_text(text)
    return vd.read_home(path), path


def build_weekly_home(active_days, day_count=7):
    """Return a home with one move an hour, and one a minute from 11:00 on `active_days`."""
    layout = build_layout()
    changes = [(MONDAY, key, False) for key in layout.sources]
    for minute in range(day_count * DAY // MINUTE + 1):
        day, hour = divmod(minute // 60, 24)
        if minute % 60 == 0 or (hour == 11 and day in active_days):
            room = layout.sensors[(minute + minute // 60) % 3]
            time = MONDAY + minute * MINUTE + 10
            changes += [(time, room, True), (time + 5, room, False)]
    return Home(layout, changes)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["shen-paper", "peren-paper", "mpe-paper", "mobility-paper"])
def test_published_method_detects_first_day_without_door(method):
    result = vd.replay(build_weekly_home({0, 4}), method)
    starts = [MONDAY + day * DAY + 11 * HOUR for day in (0, 4)]
    assert result.visit_intervals == [(start, start + HOUR) for start in starts]


@pytest.mark.slow
def test_published_threshold_uses_only_own_week():
    scores = vd.replay(build_weekly_home({0, 7, 8, 9}, 14), "shen-paper", multiplier=1.5).scores
    at_eleven = [score for score in scores if score.start % DAY == 11 * HOUR]
    for week in (at_eleven[:7], at_eleven[7:]):
        values = [score.value for score in week]
        expected = np.mean(values) + 1.5 * np.std(values)
        assert [score.threshold for score in week] == pytest.approx([expected] * 7)


def test_published_method_reports_insufficient_history(tmp_path, run_command):
    _, path = read_sample(tmp_path, UCI)
    output = run_command("replay", path, "--method", "mpe-paper").out
    assert "None of this history could be judged" in output
    assert "mpe-paper needs the same time of day on 3 days" in output


@pytest.mark.slow
def test_entropy_options_determine_scores(run_command, template_directory):
    options = ("--window", 30, "--order", 4, "--delay", 2, "--scales", "1,2", "--json")
    response = run_command("replay", template_directory, "--method", "mpe-paper", *options)
    scores = json.loads(response.out)["scores"][48:96]
    codes = vd.room_codes(vd.read_home(template_directory))
    starts = [int(datetime.fromisoformat(score["start"]).timestamp()) for score in scores]
    series = [[codes[start + index * MINUTE] for index in range(30)] for start in starts]
    expected = vd.multiscale_permutation_entropy(series, 4, 2, (1, 2))
    assert [score["value"] for score in scores] == pytest.approx(expected, abs=1e-8)
    assert max(expected) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "mpe", "--window", 30], "window applies to shen-paper"),
        (["--method", "mpe-paper", "--window", 7], "window must divide a day"),
        (["--method", "mpe-paper", "--scales", "1,40"], "too short"),
        (["--method", "mpe-paper", "--scales", "1;2"], "not a list of integers"),
        (["--method", "peren-paper", "--order", 9], "order must be 2 to 7"),
        (["--method", "shen-paper", "--multiplier", "nan"], "multiplier must be"),
        (["--method", "svm", "--sigma", 0], "cost and sigma must be"),
    ],
)
def test_invalid_parameters_are_rejected(run_command, capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        run_command("replay", "missing", *options)
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_svm_parameters_reach_replay_and_splits(template_directory):
    home = vd.read_home(template_directory)
    visits = vd.read_visits(template_directory / "visits.csv", home)
    home = Home(home.layout, home.changes, diary=visits[:8])
    outcomes = [
        (vd.replay(home, "svm", **options).scores[-1], vd.random_splits(home, visits, 3, **options))
        for options in ({}, {"cost": 30}, {"sigma": 0.3})
    ]
    assert len({score for score, _ in outcomes}) == 3
    assert len({splits["24-hour"] for _, splits in outcomes}) == 3


def test_roc_auc_matches_scikit_learn():
    scores = np.random.default_rng(0).integers(0, 6, 100) + np.repeat([1, 0], [30, 70])
    expected = roc_auc_score([1] * 30 + [0] * 70, scores)
    assert compute_roc_auc(list(scores[:30]), list(scores[30:])) == pytest.approx(expected)


def test_confusion_counts_match_published_example():
    visits = [(MONDAY + day * DAY + 11 * HOUR, MONDAY + day * DAY + 12 * HOUR) for day in (2, 4)]
    metrics = vd.score(vd.replay(build_weekly_home({2, 5}), "mpe-paper"), visits)
    assert (metrics.true_positives, metrics.false_negatives) == (1, 1)
    assert (metrics.false_positives, metrics.true_negatives) == (1, 165)


@pytest.mark.slow
def test_compare_pools_labelled_casas_file_and_directory(
    run_command, template_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(compare, "METHOD_NAMES", ["mobility", "mobility-paper"])
    home = vd.read_home(template_directory)
    visits = vd.read_visits(template_directory / "visits.csv", home)
    names = {sensor: room.name for room in home.layout.rooms for sensor in room.sensors}
    rows = [
        (time, f"{names[key]},{'ON' if state else 'OFF'}")
        if key in names
        else (time, f"OutsideDoor,{'OPEN' if state else 'CLOSE'}")
        for time, key, state in home.changes
        if state is not None
    ]
    for visit in visits:
        for time, marker in zip(visit, ("begin", "end"), strict=True):
            rows.append((time, f'Temperature,21,Entertain_Guests="{marker}"'))
    zone = ZoneInfo("Europe/Berlin")
    lines = [f"{datetime.fromtimestamp(time, zone):%F,%T.%f},{text}" for time, text in sorted(rows)]
    (tmp_path / "hh.csv").write_text("\n".join(lines))
    shutil.copytree(template_directory, tmp_path / "home")
    paths = (tmp_path / "hh.csv", tmp_path / "home")
    pooled = json.loads(run_command("compare", *paths, "--time-zone", zone, "--json").out)
    single = vd.compare(home, visits)
    assert pooled["visits"] == 2 * single.visits > 0
    for method, metrics in single.methods.items():
        assert pooled["methods"][method]["true_positives"] == 2 * asdict(metrics)["true_positives"]
    assert "not held-out accuracy" in pooled["notes"][-1]


@pytest.mark.parametrize(
    "text",
    [
        CASAS,
        CASAS.replace(",", "\t").replace('="', " ").replace('"', ""),
        CASAS.replace('Entertain_Guests="begin"', '"Entertain_Guests=""begin"""'),
        "".join(reversed((CASAS * 2).splitlines(keepends=True))),
    ],
)
def test_casas_labels_give_visits_and_names_give_rooms(tmp_path, text):
    home, path = read_sample(tmp_path, text)
    assert home.layout.sensors == ("bedroom", "kitchen", "outsidedoor.motion")
    assert home.layout.doors == ("outsidedoor",)
    assert vd.read_visits(path, home) == [(START + 10 * MINUTE, START + 40 * MINUTE)]
    assert not [note for note in home.notes if "Left out" in note]


@pytest.mark.parametrize(("marker", "line_number"), [('="begin"', 7), ('="end"', 3)])
def test_unpaired_casas_label_has_note(tmp_path, marker, line_number):
    home, path = read_sample(tmp_path, CASAS.replace(f"Entertain_Guests{marker}", ""))
    assert vd.read_visits(path, home) == []
    assert f"first line {line_number}: they do not form a pair" in home.notes[-2]
    assert "not between a begin and an end" in home.notes[-1]


def test_casas_file_without_labels_is_not_ground_truth(tmp_path):
    home, path = read_sample(tmp_path, CASAS.replace('="begin"', "").replace('="end"', ""))
    with pytest.raises(vd.InputError, match="no CASAS labels"):
        vd.read_visits(path, home)


def test_answers_beyond_limit_are_rejected(home_directory):
    rows = (f"{1_781_100_000 + index},1781200000,no" for index in range(5001))
    (home_directory / "answers.csv").write_text("\n".join(["start,end,visit", *rows]))
    with pytest.raises(vd.InputError, match="limit of 5000"):
        vd.read_home(home_directory)


@pytest.mark.slow
def test_json_lists_outings_and_questions(run_command, template_directory):
    output = json.loads(run_command("replay", template_directory, "--json").out)
    announced = [absence for absence in output["outings"] if absence["announced"]]
    assert announced
    assert all(absence["start"] < absence["announced"] for absence in announced)
    assert all(question["start"] < question["end"] for question in output["questions"])


def test_uci_file_gives_rooms_door_and_merged_activations(tmp_path):
    home, _ = read_sample(tmp_path, UCI)
    assert [room.name for room in home.layout.rooms] == ["kitchen", "living"]
    assert home.layout.doors == ("entrance.maindoor",)
    assert [(time - START, key, is_on) for time, key, is_on in home.changes[3:]] == [
        (0, "kitchen.door", True),
        (40, "kitchen.door", False),
        (60, "living.door", True),
        (61, "living.door", False),
        (120, "entrance.maindoor", True),
        (124, "entrance.maindoor", False),
    ]


def test_reversed_uci_interval_is_rejected(tmp_path):
    with pytest.raises(vd.InputError, match=r"line 6: the end .* is not after the start"):
        read_sample(tmp_path, UCI.replace("10:02:04", "09:02:04"))


@pytest.mark.slow
def test_answers_correct_log(run_command, home_directory):
    def replay():
        return json.loads(run_command("replay", home_directory, "--method", "mpe", "--json").out)

    rejected = replay()["visits"][0]
    (home_directory / "answers.csv").write_text(
        f"start,end,visit\n{rejected['start']},{rejected['end']},No\n"
        "2026-06-11 03:00,2026-06-11 03:30,yes\n2026-06-11 04:00,2026-06-11 04:30,\n"
    )
    output = replay()
    assert "Left out 1 of the rows in answers.csv: their visit is empty." in output["notes"]
    starts = [visit["start"] for visit in output["visits"]]
    assert [start for start in starts if start <= rejected["start"]] == [
        "2026-06-11T01:00:00.000+00:00"
    ]


@pytest.mark.parametrize(
    ("cell", "message"), [("maybe", "line 3: visit must be yes or no"), ("no", "opposite answer")]
)
def test_invalid_answer_is_rejected(home_directory, cell, message):
    interval = "2026-06-11 03:00,2026-06-11 03:30"
    (home_directory / "answers.csv").write_text(
        f"start,end,visit\n{interval},yes\n{interval},{cell}\n"
    )
    with pytest.raises(vd.InputError, match=message):
        vd.read_home(home_directory)
