"""The automatic detector's batch interface, hyperparameters and retention."""

from dataclasses import replace
from functools import cache
from random import Random
from unittest.mock import patch

import numpy as np
import pytest

from tests.engine.frame_table import load_frames
from tests.engine.frames import round_trip_json
from tools.simulator import Scenario, devices, fault_injection, simulate
from tools.simulator.scenario import SimulationRandom
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.detectors.base import Labels, Sensitivity
from visitor_detection.engine.detectors.hsmm.detector import HsmmDetector
from visitor_detection.engine.detectors.hsmm.frames import FRAME_SECONDS
from visitor_detection.engine.detectors.hsmm.hyperparameters import Hyperparameters
from visitor_detection.engine.engine import Engine, EngineStatus
from visitor_detection.engine.units import DAY, HOUR, MINUTE

pytestmark = pytest.mark.slow

START = Scenario.start
END = START + 4.5 * DAY


@cache
def simulate_home(kind):
    """Return a home whose data has each reason for which the detector splits a batch."""
    if kind == "couple":
        return simulate(Scenario(seed=101, days=5, partner="works", phones=True))
    home = simulate(Scenario(seed=20_001, days=5))
    home = devices.add_lock(devices.add_counter(home, SimulationRandom(1)), keep_contact=True)
    outage = START + 3.4 * DAY
    for interval, keys in (
        ((outage - 5 * HOUR, outage - 5 * HOUR + 9 * MINUTE), home.layout.sources),
        ((outage, outage + 2 * HOUR), home.layout.sources),
        ((outage + 6 * HOUR, outage + 12 * HOUR), home.rooms["bathroom"]),
    ):
        home = fault_injection.force_state(home, interval, keys, None)
    return home


def run_engine(home, times, reload_probability=0):
    """Advance an engine to each of `times`, and return it with its detector's updates."""
    updates = []
    transform = HsmmDetector.transform

    def record_updates(detector, batch):
        new_updates = transform(detector, batch)
        updates.extend(new_updates)
        return new_updates

    rng = Random(0)
    engine = Engine(home.layout, DetectionSettings(), START)
    changes = list(reversed(home.changes))
    with patch.object(HsmmDetector, "transform", record_updates):
        for time in times:
            new_changes = []
            while changes and changes[-1][0] < time:
                new_changes.append(changes.pop())
            engine.process_changes(new_changes, time)
            if rng.random() < reload_probability:
                model_state = round_trip_json(engine.serialize_model())
                engine = Engine(
                    home.layout, DetectionSettings(), time, round_trip_json(engine.serialize_log())
                )
                engine.load_model(model_state)
    return engine, updates


def get_output(engine, updates):
    """A loaded detector publishes its segments again, so those are compared as stored."""
    return {
        "updates": [
            update._replace(result=replace(update.result, segments=())) for update in updates
        ],
        "segments": engine.queries.get_probability_segments(START, END),
        "state": engine.serialize_model()["detector"],
    }


@pytest.mark.parametrize("kind", ["devices and faults", "couple"])
@pytest.mark.parametrize("seed", [1, 2])
def test_output_is_same_for_any_split_with_reloads(kind, seed):
    home = simulate_home(kind)
    rng = Random(seed)
    times = [START]
    while times[-1] < END:
        times.append(min(END, times[-1] + rng.choice([1, 1, 1, 2, 3, 7, 31, 200]) * MINUTE))
    expected = get_output(*run_engine(home, [END]))
    assert any(update.result.present for update in expected["updates"])
    assert get_output(*run_engine(home, times, reload_probability=0.15)) == expected


def test_engine_passes_hyperparameters_to_detector():
    settings = DetectionSettings(hyperparameters=Hyperparameters(min_training_days=0.5))
    engine = Engine(simulate_home("couple").layout, settings, 0)
    assert engine.training_status.seconds_left == 12 * HOUR


def load_trained_detector():
    home = simulate_home("devices and faults")
    detector = HsmmDetector(home.layout, Sensitivity.BALANCED)
    detector.restore(run_engine(home, [END])[0].serialize_model()["detector"])
    return home, detector


def test_frame_evidence_is_higher_during_visits():
    home, detector = load_trained_detector()
    start = START + 2 * DAY
    evidence = detector.get_frame_evidence(start, start + DAY)
    assert evidence.start_times.tolist() == list(range(start, start + DAY, FRAME_SECONDS))
    in_visit = np.any(
        [
            (visit.start < evidence.start_times) & (evidence.start_times < visit.end)
            for visit in home.visits
        ],
        axis=0,
    )
    with_visitor, alone = (
        np.average(evidence.overlay_logits[mask], weights=evidence.weights[mask])
        for mask in (in_visit, ~in_visit)
    )
    assert with_visitor > 0 > alone
    assert HsmmDetector(home.layout, Sensitivity.BALANCED).get_frame_evidence(START, END) is None


def test_planned_visits_are_excluded_from_samples_unless_they_cover_whole_day():
    home, trained = load_trained_detector()

    def refit_classifier(planned):
        detector = HsmmDetector(home.layout, Sensitivity.BALANCED)
        detector.restore(trained.serialize())
        detector.set_labels(Labels(planned=planned))
        detector.erase_range(START, START + MINUTE)
        return detector.serialize()["trainer"]["classifier"]["weights"]

    unplanned = refit_classifier(())
    assert refit_classifier(((START + DAY, START + 2 * DAY),)) != unplanned
    assert refit_classifier(((START, END),)) == unplanned


@pytest.mark.parametrize("cause", ["pause", "outage"])
def test_frames_expire_without_new_data(cause):
    home = simulate_home("devices and faults")
    engine, _ = run_engine(home, [END])
    if cause == "pause":
        engine.pause(END)
    else:
        engine.process_changes([(END, key, None) for key in home.layout.sources], END)

    now = START + 36 * DAY
    engine.process_changes((), now)
    state = engine.serialize_model()["detector"]
    oldest = load_frames(state, home.layout)["number"][0]
    assert now - 35 * DAY <= oldest * FRAME_SECONDS < now - 33 * DAY
    assert min(map(int, state["devices"]["records"])) >= oldest
    assert engine.training_status is None

    now += 5 * DAY
    engine.process_changes((), now)
    state = engine.serialize_model()["detector"]
    assert state["frame_table"]["days"] == []
    assert state["devices"] == {"records": {}, "pending": {}}
    assert state["progress"]["last_opening_time"] == state["progress"]["observed_until"] == 0

    engine.resume(now)
    engine.process_changes([(now, key, False) for key in home.layout.sensors], now + HOUR)
    assert engine.status is EngineStatus.TRAINING
