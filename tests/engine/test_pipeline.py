"""The engine's output does not depend on how its input is split into batches."""

from bisect import bisect_left
from functools import cache
from random import Random

import pytest

from tests.engine.frames import round_trip_json
from tools.simulator import Scenario, fault_injection, simulate
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR

START = Scenario.start
END = START + 11 * DAY


@cache
def simulate_faulty_home():
    """Return a home with a robot vacuum, a stalled hub and an outage of over two days."""
    home = simulate(Scenario(seed=3, days=11, sensors="slow", planned_visits=3, vacuum=True))
    home = fault_injection.freeze_sources(home, (START + 4.5 * DAY, START + 5.4 * DAY))
    return fault_injection.force_state(
        home, (START + 6.3 * DAY, START + 9.2 * DAY), home.layout.sources, None
    )


def run_engine(method, stops):
    """Process the home up to each time in `stops`, with a restart at every 50th."""
    home = simulate_faulty_home()
    engine = Engine(home.layout, DetectionSettings(method), START)
    engine.exclude_intervals([(START + 3.5 * DAY, START + 3.5 * DAY + 2 * HOUR)])
    first = 0
    for index, stop in enumerate(stops, 1):
        last = bisect_left(home.changes, (stop,))
        engine.process_changes(home.changes[first:last], stop)
        first = last
        if index % 50 == 0:
            model = round_trip_json(engine.serialize_model())
            engine = Engine(
                home.layout,
                DetectionSettings(method),
                stop,
                round_trip_json(engine.serialize_log()),
            )
            engine.load_model(model)
    return engine


@pytest.mark.slow
@pytest.mark.parametrize("method", [Method.AUTO, Method.MPE])
def test_output_is_independent_of_batch_size_and_restarts(method):
    rng = Random(1)
    stops = [*sorted(rng.uniform(START, END) for _ in range(500)), END]
    whole = run_engine(method, [END])
    split = run_engine(method, stops)
    assert whole.queries.get_visits()
    assert whole.queries.get_invalidated_intervals(START, END)
    assert round_trip_json(split.serialize_log()) == round_trip_json(whole.serialize_log())
    expected = round_trip_json(whole.serialize_model())
    actual = round_trip_json(split.serialize_model())
    for key in expected.keys() - {"detector"}:
        assert actual[key] == expected[key], key
