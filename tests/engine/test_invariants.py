"""Invariants of every method, on a simulated home with faults and labels."""

from bisect import bisect_left
from collections import Counter
from functools import cache
from random import Random

import pytest

from tests.engine.frames import round_trip_json
from tools.simulator import Scenario, simulate
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.events import VisitEventType
from visitor_detection.engine.units import DAY, HOUR, MINUTE
from visitor_detection.engine.visits.corrections import AuditInfo

pytestmark = pytest.mark.parametrize("method", Method)


@cache
def simulate_home(has_door):
    """Return the layout, the changes, and the true visits of the first three days."""
    recording = simulate(Scenario(seed=7, days=6, door=has_door, other_visits=2, faults=True))
    labeled_until = recording.changes[0][0] + 3 * DAY
    labels = [(visit[0], visit[1]) for visit in recording.visits if visit[1] < labeled_until]
    return recording.layout, recording.changes, labels


def restart(engine: Engine) -> Engine:
    restarted = Engine(engine.layout, engine.settings, 0, round_trip_json(engine.serialize_log()))
    restarted.load_model(round_trip_json(engine.serialize_model()))
    return restarted


def get_live_state(engine: Engine):
    return engine.status, engine.visitor_present, engine.occupancy, engine.probability


@pytest.mark.parametrize("has_door", [True, False])
def test_truncating_history_keeps_earlier_live_output(method, has_door):
    layout, changes, labels = simulate_home(has_door)
    complete = replay(layout, changes, DetectionSettings(method), labels)
    assert complete.live
    visit_start = complete.live[len(complete.live) // 2][0]
    for cutoff in (visit_start - 1, visit_start, visit_start + 400):
        past = [change for change in changes if change[0] <= cutoff]
        truncated = replay(layout, past, DetectionSettings(method), labels, until=cutoff)
        assert truncated.live == [
            (start, end if end and end <= cutoff else None)
            for start, end in complete.live
            if start <= cutoff
        ]
        assert truncated.hours == complete.hours[: len(truncated.hours)]


@pytest.mark.parametrize("has_door", [True, False])
def test_restart_at_any_time_changes_nothing(method, has_door):
    layout, changes, labels = simulate_home(has_door)
    now = changes[0][0]
    rng = Random(1)
    continuous = Engine(layout, DetectionSettings(method), now)
    restarted = Engine(layout, DetectionSettings(method), now)
    pending_labels = list(labels)
    end_index = 0
    events = []
    while end_index < len(changes):
        now += rng.choice([MINUTE, 10 * MINUTE, 3 * HOUR]) * rng.random()
        start_index = end_index
        end_index = bisect_left(changes, now, key=lambda change: change[0])
        label = pending_labels.pop(0) if pending_labels and pending_labels[0][1] < now else None
        for engine in (continuous, restarted):
            engine.process_changes(changes[start_index:end_index], now)
            if label:
                with engine.open_editor(AuditInfo(now)) as editor:
                    editor.add(*label, cover_several=True)
        assert restarted.pending_events == continuous.pending_events
        events += continuous.pending_events
        for engine in (continuous, restarted):
            engine.mark_delivered(engine.pending_events)
        restarted = restart(restarted)
        assert get_live_state(restarted) == get_live_state(continuous)
    counts = Counter(
        (e.event_type, e.visit.id) for e in events if e.event_type is not VisitEventType.UPDATED
    )
    assert set(counts.values()) == {1}
    assert restarted.serialize_log() == continuous.serialize_log()
    assert round_trip_json(restarted.serialize_model()) == round_trip_json(
        continuous.serialize_model()
    )


def test_catch_up_logs_same_visits_as_live_processing(method):
    layout, changes, labels = simulate_home(has_door=True)
    labels = labels if method is Method.SVM else []
    logs = []
    for step in (MINUTE, 6 * DAY):
        engine = Engine(layout, DetectionSettings(method), changes[0][0])
        for start, end in labels:
            with engine.open_editor(AuditInfo(end)) as editor:
                editor.add(start, end)
        for time in range(engine.next_frame_time, engine.next_frame_time + 6 * DAY, step):
            batch = changes[bisect_left(changes, (time,)) : bisect_left(changes, (time + step,))]
            engine.process_changes(batch, time + step, live=step == MINUTE)
        logs.append(engine.queries.get_visits())
    assert len(logs[0]) > len(labels)
    assert logs[0] == logs[1]
