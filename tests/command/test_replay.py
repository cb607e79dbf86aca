import csv
from dataclasses import replace
from datetime import datetime
import io
import json
import os
import subprocess
import sys

import pytest

from tests.engine.frames import MONDAY, build_layout
from tests.engine.harness import EngineHarness
from visitor_detection.command import output, progress
from visitor_detection.command.replay import Replay, replay
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.detectors.base import (
    DetectorResult,
    ProbabilitySegment,
    VisitCandidate,
)
from visitor_detection.engine.engine import Engine, EngineStatus
from visitor_detection.engine.intervals import merge_intervals
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.log import VisitLog
from visitor_detection.engine.visits.models import Visit

DOOR = "binary_sensor.front_door"


def parse_timestamp(text):
    return datetime.fromisoformat(text).timestamp()


def filter_rows(home_directory, predicate):
    header, *rows = (home_directory / "history.csv").read_text().splitlines()
    (home_directory / "history.csv").write_text("\n".join([header, *filter(predicate, rows)]))


def write_diary(home_directory, count):
    lines = (home_directory / "visits.csv").read_text().splitlines()[: count + 1]
    (home_directory / "diary.csv").write_text("\n".join(lines))
    return [
        (parse_timestamp(row["start"]), parse_timestamp(row["end"]))
        for row in csv.DictReader(lines)
    ]


@pytest.mark.slow
def test_json_table_and_csv_list_same_visits(run_command, home_directory):
    response = json.loads(run_command("replay", home_directory, "--method", "mpe", "--json").out)
    rows = list(
        csv.DictReader(
            io.StringIO(run_command("replay", home_directory, "--method", "mpe", "--csv").out)
        )
    )
    table = run_command("replay", home_directory, "--method", "mpe").out
    assert set(response["visits"][0]) == {
        *("id", "start", "end", "duration", "source", "confidence", "reasons"),
        *("visitors_at_least", "overnight", "door_confirmed"),
    }
    assert len(response["hours"]) >= 5 * 24 - 1
    assert f"{len(rows)} visits." in table
    for visit, row in zip(response["visits"], rows, strict=True):
        assert (row["id"], parse_timestamp(row["start"])) == (
            visit["id"],
            int(parse_timestamp(visit["start"])),
        )
        assert row["start"].endswith("+02:00")
        assert row["start"][:16].replace("T", " ") in table


@pytest.mark.slow
def test_live_intervals_include_processing_delay(run_command, home_directory):
    live = json.loads(run_command("replay", home_directory, "--method", "mpe", "--json").out)[
        "live"
    ]
    assert {parse_timestamp(interval["start"]) % HOUR for interval in live} == {LOOKAHEAD}
    assert {parse_timestamp(interval["end"]) % MINUTE for interval in live if interval["end"]} == {
        LOOKAHEAD
    }


@pytest.mark.slow
@pytest.mark.parametrize("method", Method)
def test_diary_replaces_log_of_its_days(run_command, home_directory, method):
    diary = write_diary(home_directory, 8)
    response = json.loads(run_command("replay", home_directory, "--method", method, "--json").out)
    logged = [v for v in response["visits"] if parse_timestamp(v["start"]) < diary[-1][1]]
    assert [(parse_timestamp(v["start"]), parse_timestamp(v["end"])) for v in logged] == diary
    assert "detected" not in {visit["source"] for visit in logged}
    assert "Too little" not in " ".join(response["notes"])


@pytest.mark.slow
def test_diary_entry_outside_history_is_ignored(run_command, home_directory):
    expected = run_command("replay", home_directory, "--method", "mpe", "--csv").out
    (home_directory / "diary.csv").write_text("start,end\n2062-06-10 09:00,2062-06-10 10:00\n")
    response = run_command("replay", home_directory, "--method", "mpe", "--csv")
    assert response.out == expected
    assert "Left out 1 of the visits in diary.csv" in response.err


@pytest.mark.slow
def test_insufficient_diary_has_note(run_command, home_directory):
    assert (
        "None of this history could be judged"
        in run_command("replay", home_directory, "--method", "svm").out
    )
    write_diary(home_directory, 1)
    assert (
        "Too little diary" in run_command("replay", home_directory, "--method", "svm", "--json").err
    )


def test_insufficient_history_is_not_reported_as_no_visits(run_command, home_directory):
    filter_rows(home_directory, lambda row: row.rsplit(",")[-1] < "2026-06-11")
    out = run_command("replay", home_directory).out
    assert "Too little history" in out
    assert "No visit" not in out


@pytest.mark.slow
def test_gap_is_reported(run_command, home_directory):
    entities = {
        row.split(",")[0] for row in (home_directory / "history.csv").read_text().splitlines()[1:]
    }
    filter_rows(home_directory, lambda row: "2026-06-13T1" not in row)
    with (home_directory / "history.csv").open("a") as file:
        file.writelines(f"\n{entity},unavailable,2026-06-13T10:00:00Z" for entity in entities)
        file.writelines(f"\n{entity},off,2026-06-13T19:00:00Z" for entity in entities)
    assert "2026-06-13 12:00 to 2026-06-13 21:00" in run_command("replay", home_directory).out
    gaps = json.loads(run_command("replay", home_directory, "--json").out)["gaps"]
    assert 9 * HOUR in [parse_timestamp(gap["end"]) - parse_timestamp(gap["start"]) for gap in gaps]


@pytest.mark.slow
def test_multi_year_outage_is_one_gap():
    layout = build_layout()
    later = MONDAY + 3000 * DAY
    steps = [(MONDAY, False), (MONDAY + HOUR, None), (later, False)]
    changes = [(time, key, state) for time, state in steps for key in layout.sources]
    changes += [(later + 30, "hall", True), (later + 40, "hall", False)]
    result = replay(layout, changes, until=later + 2 * HOUR)
    assert result.status_intervals[EngineStatus.NO_DATA] == [(MONDAY + HOUR, later)]
    assert [hour.start for hour in result.hours] == [MONDAY, later]


def test_export_without_layout_needs_only_door(run_command, home_directory):
    export = home_directory / "history.csv"
    with export.open("a") as file:
        file.write("binary_sensor.hall_motion_battery,off,2026-06-10T10:00:00Z\n")
        file.write("sensor.outside,21.5,2026-06-10T10:00:00Z\n")
    response = run_command("replay", export, "--door", DOOR, "--method", "mobility", "--json")
    assert "names: bathroom, bedroom, hall, kitchen, living." in response.err
    assert "Not taken for motion sensors: 'binary_sensor.hall_motion_battery'" in response.err
    with_layout = run_command("replay", home_directory, "--method", "mobility", "--json")
    assert json.loads(response.out)["visits"] == json.loads(with_layout.out)["visits"] != []


def test_visits_without_door_are_whole_hours(run_command, home_directory):
    out = run_command(
        "replay", home_directory / "history.csv", "--no-door", "--method", "mpe", "--json"
    ).out
    visits = json.loads(out)["visits"]
    assert {(parse_timestamp(v["start"]) % HOUR, v["door_confirmed"]) for v in visits} == {
        (0, False)
    }


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("history.csv", [], f"Likely doors: '{DOOR}'"),
        ("history.csv", ["--door", "binary_sensor.frnt"], "no rows for the door"),
        ("missing", [], "No such file"),
        ("..", [], "has no history.csv"),
        (".", ["--time-zone", "Berlin"], "unknown time zone 'Berlin'"),
    ],
)
def test_invalid_arguments_are_rejected(run_command, home_directory, name, options, message):
    response = run_command("replay", home_directory / name, *options)
    assert (response.exit_status, response.out) == (1, "")
    assert message in response.err


@pytest.mark.parametrize("room", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", "a\t=1"])
def test_csv_escapes_formulas_in_room_names(room):
    reason = Reason(ReasonCode.ROOMS_TOGETHER, (room, "hall"), 9)
    visit = Visit("a", MONDAY, MONDAY + HOUR, reasons=(reason,))
    engine = Engine(build_layout(), DetectionSettings(), MONDAY)
    result = Replay(engine.layout, engine.settings, MONDAY, MONDAY + DAY, engine.queries)
    text = output.format_csv(replace(result, visits=[visit]))
    cell = next(csv.DictReader(io.StringIO(text)))["reasons"]
    assert cell.replace("'", "") == f"{room} and hall active together for 9 minutes"
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


@pytest.mark.slow
def test_progress_goes_to_stderr(run_command, home_directory, monkeypatch):
    monkeypatch.setattr(progress, "INITIAL_DELAY", 0)
    response = run_command("replay", home_directory, "--json")
    assert "Replaying with auto: day 1 of 5" in response.err
    assert json.loads(response.out)["method"] == "auto"


def test_keyboard_interrupt_exits_without_traceback(run_command, home_directory, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress.Progress, "update", raise_interrupt)
    response = run_command("replay", home_directory)
    assert (response.exit_status, response.err) == (130, "visitor-detection: interrupted\n")


@pytest.mark.slow
def test_broken_pipe_exits_quietly_without_optional_imports(home_directory):
    program = (
        "import sys; sys.modules['homeassistant'] = sys.modules['matplotlib'] = None;"
        "from visitor_detection.command.main import main; sys.exit(main())"
    )
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run(
        [sys.executable, "-c", program, "replay", home_directory],
        stdout=write_fd,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    os.close(write_fd)
    assert process.returncode == 141
    assert "Error" not in process.stderr


@pytest.mark.slow
def test_json_has_final_probability_of_every_segment(monkeypatch):
    class Detector(EngineHarness):
        def process_frame(self, frame):
            end = frame.start + 60
            self.segments = (ProbabilitySegment(end - 120, end, end // DAY % 2, 0, 1, 0.5),)
            return super().process_frame(frame)

    detector = Detector()
    monkeypatch.setattr("visitor_detection.engine.pipeline.create_detector", lambda *_: detector)
    states = [(MONDAY, key, False) for key in build_layout().sources]
    moves = [(MONDAY + i * HOUR, "hall", i % 2 == 1) for i in range(1, 40 * 24)]
    result = replay(build_layout(), states + moves)
    assert merge_intervals([segment[:2] for segment in result.probabilities]) == [
        (MONDAY, result.end - 60)
    ]
    first = json.loads(output.format_json(result, []))["stretches"][0]
    assert first.keys() == {"start", "end", "company", "empty", "coverage", "door_coverage"}


def test_memory_error_exits_without_traceback(run_command, home_directory, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    monkeypatch.setattr(progress.Progress, "update", raise_memory_error)
    response = run_command("replay", home_directory)
    assert (response.exit_status, response.out) == (1, "")
    assert response.err.startswith("visitor-detection: out of memory")


def test_dense_diary_is_imported_with_few_log_queries(monkeypatch):
    class Detector(EngineHarness):
        def set_labels(self, labels):
            alone_labels[:] = labels.alone

        def process_frame(self, frame):
            return DetectorResult(MONDAY, (VisitCandidate(MONDAY + HOUR, None),), present=True)

    alone_labels = []
    queried_visits = []
    get_visits = VisitLog.get_visits
    monkeypatch.setattr("visitor_detection.engine.pipeline.create_detector", lambda *_: Detector())
    monkeypatch.setattr(
        VisitLog, "get_visits", lambda *a: queried_visits.extend(v := get_visits(*a)) or v
    )
    changes = [(MONDAY, key, False) for key in build_layout().sources]
    changes += [(MONDAY + i * HOUR, "hall", i % 2 == 1) for i in range(1, 26)]
    diary = [(MONDAY + 100 * n + 10, MONDAY + 100 * n + 60) for n in range(800)]
    result = replay(build_layout(), changes, diary=diary)
    assert [(visit.start, visit.end) for visit in result.visits] == [*diary, (MONDAY + DAY, None)]
    assert alone_labels[:2] == [(MONDAY, diary[0][0]), (diary[0][1], diary[1][0])]
    assert len(queried_visits) < 100 * len(diary)
