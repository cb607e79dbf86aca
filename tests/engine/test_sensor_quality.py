"""The sensor quality grade and advice of simulated homes."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import pytest

from tools.simulator import Scenario, simulate
from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.detectors.hsmm.detector import HsmmDetector
from visitor_detection.engine.discovery.sensor_quality import Advice, Grade
from visitor_detection.engine.engine import Engine
from visitor_detection.engine.units import DAY, HOUR


@cache
def train_model(days=7.5, **scenario):
    """Return a simulated home's layout and model state."""
    home = simulate(Scenario(days=days, planned_visits=3, **scenario))
    engine = Engine(home.layout, DetectionSettings(), home.changes[0][0])
    engine.process_changes(home.changes, home.changes[-1][0], live=False)
    return home.layout, engine.serialize_model()


def load_engine(layout, model_state, settings=None):
    engine = Engine(layout, settings or DetectionSettings(), 0)
    engine.load_model(model_state)
    return engine


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "grade", "advice"),
    [
        ({"seed": 2}, Grade.GOOD, None),
        # This resident alone produces over twice the reference evidence.
        ({}, Grade.FAIR, None),
        ({"sensors": "very-slow"}, Grade.GOOD, Advice.HOLD),
        ({"door": False}, Grade.FAIR, Advice.DOOR),
        (
            {"seed": 3, "floor_plan": "railway", "side_door_probability": 0.7, "days": 10},
            Grade.FAIR,
            Advice.ENTRANCE,
        ),
        (
            {
                "seed": 2,
                "floor_plan": "bungalow",
                "monitored_rooms": ("hall", "kitchen", "bathroom"),
            },
            Grade.POOR,
            Advice.BLIND_SPOT,
        ),
    ],
)
def test_advice_names_deficiency(scenario, grade, advice):
    assessment = load_engine(*train_model(**scenario)).queries.get_sensor_quality()
    assert (assessment.grade, assessment.advice) == (grade, advice)
    assert 60 < assessment.roc_auc_percent < 95


@pytest.mark.slow
def test_assessment_is_none_with_little_data_another_method_or_two_residents():
    layout, model_state = train_model()
    assert load_engine(*train_model(days=3)).queries.get_sensor_quality() is None
    assert (
        load_engine(layout, model_state, DetectionSettings(Method.MPE)).queries.get_sensor_quality()
        is None
    )
    assert (
        load_engine(replace(layout, resident_count=2), model_state).queries.get_sensor_quality()
        is None
    )


def test_assessment_is_none_after_door_is_added():
    layout, model_state = train_model(door=False)
    engine = load_engine(replace(layout, doors=("door",)), model_state)
    engine.process_changes(
        [(engine.next_frame_time, "door", False)], engine.next_frame_time + 2 * HOUR
    )
    assert engine.queries.get_sensor_quality() is None


def test_assessment_is_cached_for_one_week_or_until_erasure():
    engine = load_engine(*train_model())
    with patch.object(
        HsmmDetector,
        "compute_quality_metrics",
        autospec=True,
        side_effect=HsmmDetector.compute_quality_metrics,
    ) as measure_quality:
        first = engine.queries.get_sensor_quality()
        engine.process_changes((), engine.next_frame_time + 1.5 * DAY)
        assert engine.queries.get_sensor_quality() == first
        assert measure_quality.call_count == 1
        engine.process_changes((), engine.next_frame_time + 6 * DAY)
        assert engine.queries.get_sensor_quality().grade is Grade.GOOD
        assert measure_quality.call_count == 2
    engine.erase_range(0, engine.next_frame_time, engine.next_frame_time)
    assert engine.queries.get_sensor_quality() is None
