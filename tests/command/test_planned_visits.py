"""Tests planned visits in a simulated home, through the real detectors and the command."""

from bisect import bisect_left
from collections import Counter
from datetime import datetime
from functools import cache
import json
from statistics import median

import pytest

from tools.simulator import Scenario, fault_injection, simulate
from visitor_detection.command.feeders import CalendarFeeder
from visitor_detection.command.main import main
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.planned_visits.overrides import OverrideType
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo, Origin

pytestmark = pytest.mark.slow

KEPT = ("seen", "late", "short")


@cache
def simulate_care_home():
    return simulate(Scenario(seed=3, days=16, planned_visits=4, other_visits=0.2, resident="frail"))


def count_outcomes(home, since, method=Method.AUTO):
    """Count the planned visits by attendance and first outcome."""
    result = replay(home.layout, home.changes, DetectionSettings(method), plans=home.plans)
    counts = Counter()
    for data in result.planned_visits:
        start, end = (
            datetime.fromisoformat(data[edge]).timestamp()
            for edge in ("planned_start", "planned_end")
        )
        if data["end"]:
            arrival, departure = (
                datetime.fromisoformat(data[edge][:16]) for edge in ("start", "end")
            )
            assert data["minutes"] * MINUTE <= (departure - arrival).total_seconds()
            if data["outcome"] in KEPT:
                min_minutes = max(10, data["planned_minutes"] / 2)
                assert (data["outcome"] == "short") is (data["minutes"] < min_minutes)
        if start >= since:
            attended = any(
                v.start < end + HOUR / 2 and v.end > start - HOUR / 2 for v in home.visits
            )
            counts[attended, "kept" if data["outcome"] in KEPT else data["outcome"]] += 1
    return counts


def test_most_outcomes_are_correct():
    home = simulate_care_home()
    counts = count_outcomes(home, home.changes[0][0] + 5 * DAY)
    assert counts[True, "not_seen"] == counts[False, "kept"] == 0
    assert counts[False, "not_seen"] >= 2
    assert counts[True, "kept"] + counts[False, "not_seen"] >= 0.7 * counts.total()


def test_door_based_durations_are_accurate_and_others_marked_estimated():
    home = simulate(
        Scenario(seed=3, days=9, planned_visits=4, resident="frail", side_door_probability=0.3)
    )
    result = replay(home.layout, home.changes, plans=home.plans)
    errors = {True: [], False: []}
    for data in (data for data in result.planned_visits if data["outcome"] in KEPT and data["end"]):
        start = datetime.fromisoformat(data["start"]).timestamp()
        actual = min(home.visits, key=lambda visit: abs(visit.start - start))
        errors[data["estimated"]].append(
            abs(data["minutes"] - (actual.end - actual.start) / MINUTE)
        )
    assert median(errors[False]) < 1 < median(errors[True])


@pytest.mark.parametrize("method", [Method.MPE, Method.MMPP])
def test_baseline_never_reports_attended_visit_as_not_seen(method):
    home = simulate_care_home()
    counts = count_outcomes(home, home.changes[0][0] + 9 * DAY, method)
    assert counts.total() > 20
    assert counts[True, "not_seen"] == 0


@pytest.mark.parametrize(
    "inject_fault",
    [
        fault_injection.freeze_sources,
        lambda home, interval: fault_injection.force_state(
            home, interval, home.layout.doors, False
        ),
        lambda home, interval: fault_injection.poll_sources(
            home, interval, home.layout.doors, MINUTE
        ),
    ],
    ids=["hung hub", "dead door", "polled door"],
)
def test_sensor_fault_causes_at_most_one_false_not_seen(inject_fault):
    home = simulate_care_home()
    since = home.changes[0][0] + 10 * DAY
    counts = count_outcomes(inject_fault(home, (since, since + 5.5 * DAY)), since)
    assert counts.total() > 20
    assert counts[True, "not_seen"] <= 1


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("care")
    simulate(Scenario(days=5, planned_visits=2)).write(path)
    return path


def test_replay_and_report_list_same_planned_visits(home_directory, tmp_path, capsys):
    assert main(["replay", str(home_directory), "--json"]) == 0
    published = json.loads(capsys.readouterr().out)["planned_visits"]
    for kind in ("json", "csv", "html"):
        output = str(tmp_path / f"report.{kind}")
        assert main(["report", str(home_directory), "--language", "fr", "-o", output]) == 0
    calls = json.loads((tmp_path / "report.json").read_text())["calls"]
    assert len(published) == 10
    assert [(c["call_id"], c["outcome"], c["announced"]) for c in published] == [
        (c["call_id"], c.get("first_outcome", c["outcome"]), c["announced"]) for c in calls
    ]
    assert (tmp_path / "report.csv").read_text("utf-8-sig").startswith("Date;Passage;")
    assert "Relevé des visites prévues" in (tmp_path / "report.html").read_text("utf-8")


def test_report_rejects_invalid_input(home_directory, tmp_path, capsys):
    assert (
        main(["report", str(home_directory), "--start", "2026-02-01", "--end", "2026-01-01"]) == 1
    )
    assert "must end after its start" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["report", str(home_directory), "-o", "report.pdf"])
    assert "does not end in .html" in capsys.readouterr().err
    simulate(Scenario(days=1)).write(tmp_path)
    assert main(["report", str(tmp_path)]) == 1
    assert "has no plans.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"2026-01-01 09:{m:02},2026-01-01 10:00" for m in range(49)], "the limit of 48"),
        (["2026-01-01 09:00,2026-01-16 09:00"], "the limit of 14 days"),
    ],
)
def test_plans_beyond_limits_are_rejected(tmp_path, capsys, rows, message):
    simulate(Scenario(days=1)).write(tmp_path)
    (tmp_path / "plans.csv").write_text("\n".join(["start,end", *rows]))
    assert main(["replay", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_very_late_arrival_emits_events_and_can_be_overridden():
    """One visit is planned two hours before the carer arrives."""
    home = simulate_care_home()
    start = home.changes[0][0]
    planned = next(plan for plan in home.plans[2::4] if plan[0] > start + 5 * DAY)
    early = (planned[0] - 2 * HOUR, planned[1] - 2 * HOUR)
    engine = Engine(home.layout, DetectionSettings(), start)
    calendar = CalendarFeeder(
        engine, [early if plan == planned else plan for plan in home.plans], start
    )
    times = [change[0] for change in home.changes]
    end_index = 0
    for now in range(int(start) + 70, int(planned[1] + HOUR), MINUTE):
        first = end_index
        end_index = bisect_left(times, now)
        engine.process_changes(home.changes[first:end_index], now)
        calendar.update(now)
    published = [
        event
        for event in engine.pending_events
        if event.planned_visit and event.planned_visit.start == early[0]
    ]
    assert [(event.event_type, event.planned_visit.result.outcome) for event in published] == [
        ("overdue", "pending"),
        ("not_seen", "not_seen"),
        ("arrived", "not_seen"),
        ("changed", "late"),
    ]

    engine.mark_delivered(engine.pending_events)
    with engine.open_editor(AuditInfo(now, Origin.ACTION)) as editor:
        editor.override_outcome(published[0].planned_visit.id, OverrideType.NOT_THIS_VISIT)
    calendar.update(now)
    assert [event.event_type for event in engine.pending_events] == ["changed", "visit_reassigned"]
