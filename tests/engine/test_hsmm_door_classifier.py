"""The door columns of a frame, and the door event classifier."""

from dataclasses import replace

import numpy as np
import pytest

from tests.engine.frame_table import load_frames
from tests.engine.frames import MONDAY, build_layout, round_trip_json
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.hsmm.door_classifier import fit_door_classifier
from visitor_detection.engine.detectors.hsmm.features import find_room_offsets
from visitor_detection.engine.detectors.hsmm.frames import (
    BYTE_SCALE,
    DOOR_FLAGS_SHIFT,
    FRAME_SECONDS,
    NO_CLOSING,
    MotionFlag,
    OpeningType,
    TransitionEvent,
    build_frame_dtype,
)
from visitor_detection.engine.detectors.hsmm.hyperparameters import Hyperparameters
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR, MINUTE

LAYOUT = replace(build_layout(), doors=("door", "back"))
START = MONDAY + 9 * HOUR
APPROACH = MotionFlag.ON_AT_OPENING | MotionFlag.ONSET_BEFORE
# The (source, on, off) seconds from the opening; and the opening type, entrance and motion flags.
CASES = {
    "entry with a key": (
        [("living", -100, 50), ("door", 0, 8), ("hall", 3, 30)],
        (OpeningType.BRIEF, 0, [MotionFlag.ONSET_AFTER, MotionFlag.ON_AT_OPENING, 0]),
    ),
    "opened from inside": (
        [("hall", -8, 60), ("door", 0, 30), ("kitchen", 25, 40)],
        (OpeningType.MEDIUM, 0, [APPROACH, 0, 0]),
    ),
    "left open": (
        [("hall", -15, -5), ("kitchen", -3, 20), ("back", 0, 100)],
        (OpeningType.LONG, 1, [0, 0, APPROACH]),
    ),
    "late motion": ([("door", 0, 5), ("hall", 30, 50)], (OpeningType.BRIEF, 0, [0, 0, 0])),
    "no motion": ([("door", 0, 5)], (OpeningType.WITHOUT_MOTION, 0, [0, 0, 0])),
}


def compute_detector_state(pulses, opened, restart=False):
    """Run an engine on one case, with an optional restart after the opening's frame."""
    changes = [(START - 10 * MINUTE, key, False) for key in LAYOUT.sources]
    for key, on, off in pulses:
        changes += [(opened + on, key, True), (opened + off, key, False)]
    engine = Engine(LAYOUT, DetectionSettings(), START - 10 * MINUTE)
    engine.process_changes(changes, START + FRAME_SECONDS + 10)
    if restart:
        stored = round_trip_json(engine.serialize_model())
        engine = Engine(LAYOUT, DetectionSettings(), engine.next_frame_time)
        engine.load_model(stored)
    engine.process_changes((), START + 20 * MINUTE)
    return engine.serialize_model()["detector"]


def make_opening_frames(event, flags, count):
    frames = np.zeros(count, build_frame_dtype(3))
    frames["opening_type"] = OpeningType.BRIEF
    frames["event_posterior"][:, event] = BYTE_SCALE
    frames["motion"][:, 0] = flags.value << DOOR_FLAGS_SHIFT
    return frames


def set_opening_durations(home):
    """Return `home` with openings of 10 s for visitors and 60 s for the resident."""
    visitor_times = {round(time) for visit in home.visits for time in visit[:2]}
    changes = []
    closing_time = 0
    for time, key, state in home.changes:
        if key not in home.layout.doors or not (closing_time or state):
            changes.append((time, key, state))
        elif state and time > closing_time:
            closing_time = time + (10 if round(time) in visitor_times else 60)
            changes += [(time, key, True), (closing_time, key, False)]
    return replace(home, changes=changes)


@pytest.mark.parametrize("offset", [1, 55, 90, 110, 119])
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_door_features_do_not_depend_on_offset_in_frame(case, offset, restart):
    pulses, expected = CASES[case]
    frames = load_frames(compute_detector_state(pulses, START + offset, restart), LAYOUT)
    [frame] = frames[frames["has_opening"]]
    flags = (frame["motion"] >> DOOR_FLAGS_SHIFT).tolist()
    assert (frame["opening_type"], frame["entrance"], flags) == expected


def test_closing_time_is_stored_in_its_own_frame():
    frames = load_frames(compute_detector_state([("door", 0, 200.5)], START + 1), LAYOUT)
    [frame] = frames[frames["closing_ms"][:, 0] != NO_CLOSING]
    assert frame["number"] * FRAME_SECONDS == START + FRAME_SECONDS
    assert frame["closing_ms"].tolist() == [81_500, 81_500]


def test_entrance_index_follows_reordered_doors():
    state = compute_detector_state(CASES["left open"][0], START)
    frames = load_frames(state, replace(LAYOUT, doors=("side", "door", "back")))
    assert frames["entrance"][frames["has_opening"]].tolist() == [2]


@pytest.mark.parametrize(
    ("key_count", "inside_count", "is_significant"), [(20, 2, True), (2, 8, False)]
)
def test_door_evidence_needs_significant_difference(key_count, inside_count, is_significant):
    frames = np.concatenate(
        [
            make_opening_frames(TransitionEvent.VISIT_SHORT, MotionFlag.ONSET_AFTER, key_count),
            make_opening_frames(
                TransitionEvent.VISIT_SHORT, MotionFlag.ON_AT_OPENING, inside_count
            ),
            make_opening_frames(TransitionEvent.IDLE, MotionFlag.ONSET_AFTER, 6),
            make_opening_frames(TransitionEvent.IDLE, MotionFlag.ON_AT_OPENING, 54),
        ]
    )
    classifier = fit_door_classifier(frames, np.arange(3), Hyperparameters())
    factors, evidence = classifier.compute_evidence(frames[[0, -1]])
    if is_significant:
        assert evidence[0] > 1 > -0.5 > evidence[1]
        assert factors[0, TransitionEvent.VISIT_LONG] > 1 > factors[0, TransitionEvent.IDLE]
    else:
        assert evidence == pytest.approx([0, 0], abs=0.05)


@pytest.mark.slow
def test_door_classifier_separates_held_out_arrivals():
    scenario = Scenario(seed=20_002, days=20, planned_visits=3, resident="wanderer")
    home = set_opening_durations(simulate(scenario))
    engine = Engine(home.layout, DetectionSettings(), scenario.start)
    engine.process_changes(home.changes, scenario.start + scenario.days * DAY)
    frames = load_frames(engine.serialize_model()["detector"], home.layout)
    is_held_out = frames["number"] * FRAME_SECONDS >= scenario.start + 14 * DAY
    room_offsets = find_room_offsets(home.layout.sensor_room_indexes)
    classifier = fit_door_classifier(frames[~is_held_out], room_offsets, Hyperparameters())

    openings = frames[is_held_out & frames["has_opening"]]
    _, evidence = classifier.compute_evidence(openings)
    arrivals = np.isin(openings["number"], [visit.start // FRAME_SECONDS for visit in home.visits])
    departures = np.isin(openings["number"], [visit.end // FRAME_SECONDS for visit in home.visits])
    assert evidence[arrivals].mean() > evidence[~arrivals & ~departures].mean() + 1
