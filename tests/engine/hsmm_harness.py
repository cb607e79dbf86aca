"""A trained automatic detector, and scripted motion to feed it."""

from dataclasses import replace
from functools import cache
import json

from tests.engine.frame_table import load_frames
from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR, MINUTE

SEEDS = (20_001, 20_002, 20_003)
START = Scenario().start
TRAINING_DAYS = 6
NOON = START + TRAINING_DAYS * DAY + 12 * HOUR
LIVING = "binary_sensor.living_motion"
KITCHEN = "binary_sensor.kitchen_motion"
HALL = "binary_sensor.hall_motion"
BEDROOM = "binary_sensor.bedroom_motion"
DOOR = "binary_sensor.front_door"


def make_motion(key, start, minutes, period=50):
    """Return changes that switch sensor `key` on for 30 s every `period` seconds."""
    return [
        change
        for time in range(int(start), int(start + minutes * MINUTE), period)
        for change in ((time, key, True), (time + 30, key, False))
    ]


def make_door_crossing(time):
    return [(time, DOOR, True), (time + 10, DOOR, False), *make_motion(HALL, time + 2, 0.5)]


def make_one_person(start, minutes):
    """Return motion in the living room. Every 30th pulse is omitted, to pass the chatter filter."""
    changes = make_motion(LIVING, start + 20, minutes, period=170)
    return [change for index, change in enumerate(changes) if index // 2 % 30 != 29]


def make_two_people(start, minutes):
    kitchen = make_motion(KITCHEN, start + 40, minutes - 1, period=33)
    return kitchen + make_motion(LIVING, start + 45, minutes - 1)


def make_visit_at_noon():
    end = NOON + 40 * MINUTE
    visit = make_door_crossing(NOON + 5) + make_two_people(NOON, 40) + make_door_crossing(end)
    return visit + make_one_person(end, 90)


def make_entry_while_away():
    arrival = NOON + HOUR
    crossings = [
        change
        for time in (NOON + 5, arrival, arrival + HOUR)
        for change in make_door_crossing(time)
    ]
    return [(NOON + 300, "away", True), *crossings, *make_one_person(arrival, 58)]


@cache
def train_until_noon():
    """Return a simulated home's layout, and its model state at `NOON` as JSON."""
    recording = simulate(Scenario(seed=SEEDS[0], days=TRAINING_DAYS + 0.4, carer_visits=1))
    layout = replace(recording.layout, persons=("away",))
    engine = Engine(layout, DetectionSettings(), START)
    end = START + (TRAINING_DAYS + 0.4) * DAY
    engine.process_changes(recording.changes + [(end, key, False) for key in layout.sources], 0)
    engine.process_changes(make_one_person(end, (NOON - end) / MINUTE - 2), 0)
    engine.process_changes((), NOON)
    return layout, json.dumps(engine.serialize_model())


def get_trained_layout():
    return train_until_noon()[0]


def create_trained_engine(changes, layout=None):
    """Return a trained engine at `NOON`, with `changes` queued."""
    engine = Engine(layout or get_trained_layout(), DetectionSettings(), NOON)
    engine.load_model(json.loads(train_until_noon()[1]))
    engine.process_changes(changes, 0)
    return engine


def get_visits_since_noon(engine):
    return engine.queries.get_visits(NOON, NOON + DAY)


def get_detector_state(engine):
    return engine.serialize_model()["detector"]


def get_frames(engine):
    return load_frames(get_detector_state(engine), engine.layout)
