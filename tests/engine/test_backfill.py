"""Reprocessing the history with the real detectors: only `relearn` changes monitored time."""

from dataclasses import replace
from functools import cache
import math

import pytest

from tests.engine.frames import round_trip_json
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.detectors.base import Labels, Sensitivity
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.serialization import replace_key, transfer_sensor_state
from visitor_detection.engine.units import DAY, HOUR
from visitor_detection.engine.visits.corrections import AuditInfo, CorrectionError

pytestmark = pytest.mark.slow

RECORDING = simulate(Scenario(seed=3, days=7, sensors="very-slow"))
LAYOUT = RECORDING.layout
START = RECORDING.changes[0][0]
NOW = START + 6.6 * DAY
AUTO = DetectionSettings()
NO_DOOR = replace(LAYOUT, doors=())


def get_changes(layout, start, end):
    """Return the history of the sources in `layout`, starting with their states at `start`."""
    changes = [change for change in RECORDING.changes if change[1] in layout.sources]
    states = {key: state for time, key, state in changes if time <= start}
    initial = [(start, key, state) for key, state in states.items()]
    return initial + [change for change in changes if start < change[0] <= end]


def run_backfill(engine, since=START):
    engine.reset_backfill()
    engine.process_history(
        get_changes(engine.layout, since, engine.received_until), engine.received_until
    )
    engine.finish_backfill()
    return engine


def restart(engine, layout=LAYOUT, settings=AUTO, model_state=True, since=START):
    """Return a new engine with the stored state of `engine`, after its backfill."""
    restarted = Engine(
        layout, settings, engine.received_until, round_trip_json(engine.serialize_log())
    )
    if model_state:
        stored = engine.serialize_model() if model_state is True else model_state
        restarted.load_model(round_trip_json(stored))
    return run_backfill(restarted, since)


def run_until(engine, end):
    changes = get_changes(engine.layout, START, end)
    engine.process_changes([change for change in changes if change[0] > engine.received_until], end)


@cache
def get_initial_state():
    engine = run_backfill(Engine(LAYOUT, AUTO, NOW))
    return engine.serialize_log(), engine.serialize_model()


@pytest.fixture
def engine():
    """An engine whose visits all come from the history, so that none was announced."""
    log, model_state = map(round_trip_json, get_initial_state())
    engine = Engine(LAYOUT, AUTO, NOW, log)
    engine.load_model(model_state)
    assert len(engine.queries.get_visits()) >= 8
    return engine


def get_past(engine):
    queries = engine.queries
    period = (START, NOW - HOUR)
    return {
        "visits": queries.get_visits(*period),
        "absences": queries.get_absences(*period),
        "gaps": queries.get_gaps(START + 3 * DAY, NOW - HOUR),
        "coverage": queries.get_coverage_levels(START + 3 * DAY, NOW - HOUR),
    }


@pytest.mark.parametrize(
    "change",
    [
        {"layout": NO_DOOR},
        {"layout": replace(LAYOUT, resident_count=2)},
        {"layout": replace(LAYOUT, rooms=LAYOUT.rooms[:2])},
        {"settings": DetectionSettings(Method.MPE)},
        {"settings": DetectionSettings(Method.SVM)},
        {"settings": DetectionSettings(sensitivity=Sensitivity.EAGER)},
        {"model_state": None, "since": START + 3 * DAY},
        {"model_state": None, "since": NOW - HOUR},
    ],
    ids=["no_door", "residents", "rooms", "entropy", "svm", "sensitivity", "no_model", "purged"],
)
def test_reconfiguration_keeps_past(engine, change):
    expected = get_past(engine)
    engine = restart(engine, **change)
    run_until(engine, NOW + 8 * HOUR)
    assert get_past(engine) == expected


def test_removing_door_keeps_past_openings(engine):
    expected = engine.queries.get_door_openings(START, NOW)
    assert expected
    assert restart(engine, NO_DOOR).queries.get_door_openings(START, NOW) == expected


def test_replacing_sensor_then_adding_doorbell_keeps_past(engine):
    """The new sensor has no history, so the backfill sees one room as unmonitored."""
    expected = get_past(engine)
    room = LAYOUT.rooms[1]
    activity = engine.queries.get_room_activity(room.code, START, NOW - HOUR)
    old_key = room.sensors[0]
    room = replace(room, sensors=tuple(replace_key(list(room.sensors), old_key, "new")))
    layout = replace(LAYOUT, rooms=(LAYOUT.rooms[0], room, *LAYOUT.rooms[2:]))
    engine = restart(
        engine, layout, model_state=transfer_sensor_state(engine.serialize_model(), old_key, "new")
    )
    engine = restart(engine, replace(layout, doorbells=("doorbell",)))
    assert get_past(engine) == expected
    assert engine.queries.get_room_activity(room.code, START, NOW - HOUR) == activity


def test_trying_entropy_method_and_returning_after_purge_keeps_past(engine):
    expected = get_past(engine)
    engine = restart(engine, settings=DetectionSettings(Method.MPE))
    engine = restart(engine, since=START + 4 * DAY)
    assert get_past(engine) == expected


def test_backfill_fills_gap_of_untrained_method(engine):
    switched_at = START + 4 * DAY
    expected = [(visit.start, visit.end) for visit in engine.queries.get_visits(switched_at, NOW)]
    other = run_backfill(Engine(LAYOUT, AUTO, switched_at))
    earlier = other.queries.get_visits()
    other = restart(other, settings=DetectionSettings(Method.SVM))
    run_until(other, NOW)
    assert (other.queries.get_visits(), len(other.queries.get_gaps(switched_at, NOW))) == (
        earlier,
        1,
    )

    other = restart(other)
    later = other.queries.get_visits(switched_at, NOW)
    assert other.queries.get_visits() == earlier + later
    assert [(visit.start, visit.end) for visit in later] == expected != []
    assert other.queries.get_gaps(switched_at, NOW) == []


def test_reconfiguration_during_training_keeps_first_days_evaluable(engine):
    expected = [(visit.start, visit.end) for visit in engine.queries.get_visits(START, START + DAY)]
    other = run_backfill(Engine(NO_DOOR, AUTO, START + 1.5 * DAY))
    other = restart(other)
    run_until(other, NOW)
    found = [(visit.start, visit.end) for visit in other.queries.get_visits(START, START + DAY)]
    assert found == expected != []


def relearn(engine):
    engine.relearn(engine.received_until, use_history=True)
    return run_backfill(engine)


@pytest.fixture
def relearned(engine):
    """The engine after relearning without the door, which loses visits."""
    relearned = relearn(restart(engine, NO_DOOR))
    assert relearned.queries.get_restorable_visits()
    return relearned


def test_relearn_keeps_or_withdraws_each_id(engine, relearned):
    stored = restart(relearned, NO_DOOR)
    withdrawn = stored.queries.get_restorable_visits()
    for visit in engine.queries.get_visits():
        if replace(visit, withdrawn=True) not in withdrawn:
            assert visit.id in {
                other.id for other in stored.queries.get_visits(visit.start, visit.end_or_inf)
            }
    assert (stored.queries.get_corrections(), stored.pending_events) == ([], [])
    assert stored._repository.log.labels == Labels()


def test_relearn_returns_id_to_withdrawn_visit_that_is_found_again(engine, relearned):
    again = relearn(restart(relearned))
    assert [(visit.id, visit.start, visit.end) for visit in again.queries.get_visits()] == [
        (visit.id, visit.start, visit.end) for visit in engine.queries.get_visits()
    ]


def test_restoring_withdrawn_visit_can_be_undone(relearned):
    visit = relearned.queries.get_restorable_visits()[0]
    with relearned.open_editor(AuditInfo(NOW)) as editor:
        editor.restore(visit.id)
    engine = restart(relearned, NO_DOOR)
    restored = replace(visit, withdrawn=False, source="confirmed")
    assert engine.queries.get_visits(visit.start, visit.end) == [restored]
    assert visit not in engine.queries.get_restorable_visits()
    with engine.open_editor(AuditInfo(NOW)) as editor:
        editor.undo(engine.queries.get_corrections()[0].id)
    assert engine.queries.get_visits(visit.start, visit.end) == []
    assert visit in engine.queries.get_restorable_visits()


def test_restoring_withdrawn_visit_over_added_visit_is_refused(relearned):
    visit = relearned.queries.get_restorable_visits()[0]
    with relearned.open_editor(AuditInfo(NOW)) as editor:
        editor.add(visit.start + 60, visit.end)
        with pytest.raises(CorrectionError, match="restore_overlaps"):
            editor.restore(visit.id)


def test_forget_erases_withdrawn_visit(relearned):
    visit = relearned.queries.get_restorable_visits()[0]
    relearned.erase_range(visit.start, visit.start + 1, NOW)
    assert visit.id not in str(relearned.serialize_log())
    assert relearned.queries.get_excluded_intervals(0, math.inf) == [(visit.start, visit.end)]
