"""Tests the output of recognized visitor names and of rings without a visit."""

import csv
from dataclasses import replace
import json

import pytest

from tests.engine.frames import MONDAY, build_layout
from tests.engine.harness import EngineHarness
from visitor_detection.command import output
from visitor_detection.command.output import format_utc_time
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors.base import ProbabilitySegment, VisitCandidate
from visitor_detection.engine.preprocessing.state_parsers import build_pulse
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.units import DAY, HOUR

LAYOUT = replace(build_layout(), doorbells=("bell",))


@pytest.fixture
def detector(monkeypatch):
    detector = EngineHarness()
    monkeypatch.setattr("visitor_detection.engine.pipeline.create_detector", lambda *_: detector)
    return detector


def build_changes(start, hours=4):
    states = [(start, key, False) for key in LAYOUT.sources]
    return states + [(start + i * 600, "hall", i % 2 == 1) for i in range(1, 6 * hours)]


def test_recognized_name_is_output_and_escaped(detector):
    reason = Reason(ReasonCode.KNOWN_VISITOR, text="=Nurse")
    detector.candidates = (VisitCandidate(MONDAY, MONDAY + 60, reasons=(reason,)),)
    result = replay(build_layout(), build_changes(MONDAY))
    response = json.loads(output.format_json(result, []))
    assert ([visit["name"] for visit in response["visits"]], response["callers"]) == (
        ["=Nurse"],
        None,
    )
    assert [row["name"] for row in csv.DictReader(output.format_csv(result).split("\n"))] == [
        "'=Nurse"
    ]
    assert "=Nurse" in output.format_table(result)


def test_rings_and_probabilities_outlast_engine_retention(detector):
    later = MONDAY + 90 * DAY
    detector.segments = (ProbabilitySegment(MONDAY, MONDAY + 60, 0, 0, 1, 1),)
    rings = [MONDAY + HOUR + 5, later + HOUR + 5]
    changes = build_changes(MONDAY) + build_changes(later)
    changes += [(MONDAY + 4 * HOUR, key, None) for key in LAYOUT.sources]
    changes += [change for time in rings for change in build_pulse(time, "bell")]
    result = replay(LAYOUT, sorted(changes, key=lambda change: change[0]))

    rings_without_visit = json.loads(output.format_json(result, []))["callers"]
    assert rings_without_visit == [
        {"time": format_utc_time(time), "answered": False} for time in rings
    ]
    assert output.format_table(result).count("not opened") == 2
    assert [segment.start for segment in result.probabilities] == [MONDAY]
