"""Entries while all residents are reported away."""

from dataclasses import replace
from unittest.mock import patch

import pytest

from tests.engine.frames import MONDAY, build_layout, round_trip_json
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import FrameDetector, TrainingStatus
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.units import HOUR, MINUTE

LAYOUT = replace(build_layout(), persons=("person",), ignore_sources=("vacuum",))
START = MONDAY + 8 * HOUR


class TrainedDetector(FrameDetector):
    """Entries do not depend on the detector, except that none is published during training."""

    training_status = None

    def process_frame(self, frame):
        return None

    def serialize(self):
        return {}


@pytest.fixture(autouse=True)
def detector():
    with patch("visitor_detection.engine.pipeline.create_detector", return_value=TrainedDetector()):
        yield


def get_time(minute):
    return START + minute * MINUTE


def pulse(key, minute, seconds=5):
    return [(get_time(minute), key, True), (get_time(minute) + seconds, key, False)]


def walk(minute, duration=1):
    """Return an onset every 30 seconds, in each room in turn."""
    return [
        change
        for step in range(2 * duration)
        for change in pulse(LAYOUT.sensors[step % 3], minute + 0.1 + step / 2)
    ]


def enter(minute, duration=10):
    return pulse("door", minute) + walk(minute, duration)


def leave(minute, phone_return=None):
    """Return a departure at `minute` that the phone reports two minutes later."""
    changes = [*walk(minute - 2, 2), *pulse("door", minute), (get_time(minute + 2), "person", True)]
    return [*changes, (get_time(phone_return), "person", False)] if phone_return else changes


def find_entries(changes, step=None, live=True, pause=None):
    """Return `(entry minute, delay in seconds)` for each event. Each `step` restarts the engine."""
    changes = sorted([(START, key, False) for key in LAYOUT.sources] + changes)
    end = changes[-1][0] + 20 * MINUTE
    engine = Engine(LAYOUT, DetectionSettings(), START)
    if pause:
        engine.exclude_intervals([(get_time(pause[0]), get_time(pause[1]))])
    now = START
    while now < end:
        previous = now
        now = min(end, now + (step or end))
        engine.process_changes([c for c in changes if previous <= c[0] < now], now, live)
        model = round_trip_json(engine.serialize_model())
        engine = Engine(LAYOUT, DetectionSettings(), now, round_trip_json(engine.serialize_log()))
        engine.load_model(model)
    return [
        (round((event.since - START) / MINUTE), event.time + LOOKAHEAD - event.since)
        for event in engine.pending_presence_events
    ]


def find_entry_minutes(changes, **options):
    return [minute for minute, _ in find_entries(changes, **options)]


@pytest.mark.parametrize("offset", [0, 0.15, 0.18, 0.45])
@pytest.mark.parametrize("by_door", [True, False])
def test_entry_is_published_once_within_two_minutes(by_door, offset):
    entry = enter(40 + offset) if by_door else walk(39.9 + offset, 10)
    ((minute, delay),) = find_entries(leave(10) + entry)
    assert minute == 40
    assert delay <= 2 * MINUTE


def test_entries_do_not_depend_on_batches_or_restarts():
    changes = leave(10) + enter(40) + pulse("door", 50) + enter(90)
    assert find_entries(changes, step=3 * MINUTE) == find_entries(changes) == [(40, 66), (90, 66)]


@pytest.mark.parametrize(
    "changes",
    [
        leave(10, phone_return=40.7) + enter(40),
        leave(10) + pulse(LAYOUT.sensors[0], 40) + pulse(LAYOUT.sensors[1], 50),
        leave(10) + pulse("vacuum", 38, 1200) + walk(40, 15),
        leave(10) + walk(11, 40) + enter(51, 1),
        [
            *pulse("door", 1),
            *walk(2, 50),
            (get_time(45), "person", True),
            *walk(90, 5),
            *enter(120),
        ],
    ],
    ids=["resident", "false onsets", "vacuum", "someone stayed", "phone drifted"],
)
def test_explained_activity_is_no_entry(changes):
    assert find_entries(changes) == []


def test_door_opening_is_entry_while_vacuum_runs():
    assert find_entry_minutes(leave(10) + pulse("vacuum", 38, 1200) + enter(40)) == [40]


def test_late_phone_is_learned_from_its_first_return():
    changes = leave(10, 44) + enter(40) + leave(60, 104) + enter(100) + leave(120) + enter(160)
    assert find_entries(changes) == [(40, 66), (160, 546)]


def test_pet_is_learned_and_door_entry_is_still_published():
    changes = []
    for start in (10, 70, 130):
        changes += leave(start, start + 40) + walk(start + 20, 3) + enter(start + 41)
    changes += leave(190) + walk(200, 30) + pulse("door", 220)
    assert find_entry_minutes(changes) == [30, 90, 220]


def test_stuck_phone_is_distrusted_after_long_stay():
    changes = leave(10) + enter(40, 300) + pulse("door", 340) + enter(400)
    assert find_entry_minutes(changes) == [40]


@pytest.mark.parametrize("options", [{"live": False}, {"pause": (35, 55)}])
def test_entry_during_downtime_or_pause_is_not_published(options):
    assert find_entries(leave(10) + enter(40), **options) == []


def test_entry_during_training_is_not_published(monkeypatch):
    monkeypatch.setattr(TrainedDetector, "training_status", TrainingStatus("history"))
    assert find_entries(leave(10) + enter(40)) == []
