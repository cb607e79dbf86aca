"""Tests that the baselines continue from the state that release 2.0 stored."""

import json

import pytest

from custom_components.visitor_detection.storage.migrations import baselines
from tests.engine.frames import (
    MONDAY,
    build_frame,
    build_layout,
    list_frame_starts,
    pick_rooms,
    round_trip_json,
)
from visitor_detection.engine.detectors import DetectionSettings, Method, create_detector
from visitor_detection.engine.detectors.base import Labels
from visitor_detection.engine.detectors.baselines.hourly_measures import HourlyAggregator
from visitor_detection.engine.preprocessing.frames import FrameBatch
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from .test_format_2 import load_fixture

VISITS = tuple((day + 10 * HOUR, day + 11 * HOUR) for day in range(MONDAY, MONDAY + 4 * DAY, DAY))
SNAPSHOT_TIME = VISITS[-1][0] + 22 * MINUTE


@pytest.mark.parametrize("method", [Method.SVM, Method.MMPP, Method.MOBILITY])
def test_migrated_baseline_continues_like_release_2(method):
    """The fixture has release 2.0's state at `SNAPSHOT_TIME`, and after 30 more frames."""
    stored = load_fixture("format_2_baselines")[method]
    for state in stored.values():
        baselines.migrate_model({"detector": state})
    hours = HourlyAggregator(build_layout())
    detector = create_detector(DetectionSettings(method), build_layout(), hours)
    detector.restore(stored["before"])
    assert round_trip_json(detector.serialize()) == stored["before"]

    detector.set_labels(Labels(VISITS))
    starts = list_frame_starts(SNAPSHOT_TIME, SNAPSHOT_TIME + 30 * MINUTE)
    previous_start = SNAPSHOT_TIME - MINUTE
    hours.add_batch(
        FrameBatch.from_frames([build_frame(previous_start, pick_rooms(previous_start))])
    )
    batch = FrameBatch.from_frames([build_frame(start, pick_rooms(start)) for start in starts])
    hours.add_batch(batch)
    detector.transform(batch)
    assert round_floats(detector.serialize()) == round_floats(stored["after"])
    assert stored["after"] != stored["before"]


def round_floats(data):
    """Return `data` with its floats rounded, because their last digits depend on the platform."""
    return json.loads(json.dumps(data), parse_float=lambda text: round(float(text), 6))
