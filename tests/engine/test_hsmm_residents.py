"""The automatic detector in simulated homes with two residents."""

from dataclasses import replace
from functools import cache

import pytest

from tests.engine.frames import round_trip_json
from tests.engine.scoring import compute_false_hours, count_matches
from tools.simulator import Scenario, simulate, visits
from visitor_detection.engine.detectors import DetectionSettings
from visitor_detection.engine.engine import Engine, EngineStatus
from visitor_detection.engine.preprocessing.faults import FaultKind
from visitor_detection.engine.units import DAY

pytestmark = pytest.mark.slow

START = Scenario().start
DAYS = 16


@cache
def simulate_couple(phones=False):
    return simulate(Scenario(seed=101, days=DAYS, partner="works", phones=phones, carer_visits=0))


def run_engine(home, layout):
    engine = Engine(layout, DetectionSettings(), START)
    engine.process_changes(home.changes, START + DAYS * DAY)
    return engine


@pytest.mark.parametrize("phones", [False, True])
def test_working_partner_is_not_visitor(phones):
    home = simulate_couple(phones)
    engine = run_engine(home, home.layout)
    visits = engine.queries.get_visits()
    assert compute_false_hours(visits, home.visits) <= 2 * DAYS / 7
    assert count_matches(visits, home.visits) >= 1
    assert engine.status is EngineStatus.MONITORING


def test_carer_with_long_daily_shifts_is_not_extra_resident(monkeypatch):
    monkeypatch.setitem(visits.DURATION_MINUTES, "carer", (230, 270))
    home = simulate(Scenario(seed=101, days=DAYS, carer_visits=1, other_visits=0))
    engine = run_engine(home, home.layout)
    assert engine.status is EngineStatus.MONITORING
    assert count_matches(engine.queries.get_visits(), home.visits[-5:]) >= 4


def test_extra_resident_suspends_detection_until_count_is_confirmed_or_changed():
    home = simulate_couple()
    layout = replace(home.layout, resident_count=1)
    engine = run_engine(home, layout)
    assert (engine.status, engine.visitor_present) == (EngineStatus.EXTRA_RESIDENTS, None)
    assert FaultKind.CROWDED in {fault.kind for fault in engine.get_faults(engine.next_frame_time)}
    last_day = (engine.next_frame_time - DAY, engine.next_frame_time)
    assert engine.queries.get_visits(*last_day) == []
    assert engine.queries.get_gaps(*last_day) == [last_day]

    stored = round_trip_json(engine.serialize_model())
    confirmed = Engine(layout, DetectionSettings(residents_confirmed=True), engine.next_frame_time)
    confirmed.load_model(stored)
    confirmed.process_changes((), engine.next_frame_time + 200)
    assert confirmed.status is EngineStatus.MONITORING

    corrected = Engine(home.layout, DetectionSettings(), engine.next_frame_time)
    corrected.load_model(stored)
    assert (corrected.status, corrected.needs_backfill) == (EngineStatus.TRAINING, True)
