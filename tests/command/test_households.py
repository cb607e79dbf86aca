"""Tests a home with more residents than home.json specifies."""

import json

from tests.engine.frames import MONDAY, build_layout
from tests.engine.harness import EngineHarness
from visitor_detection.command import output
from visitor_detection.command.metrics import select_test_visits
from visitor_detection.command.output import format_utc_time
from visitor_detection.command.replay import replay
from visitor_detection.engine.detectors.base import TrainingStatus
from visitor_detection.engine.units import HOUR


def test_extra_residents_gap_does_not_exclude_missed_visit(monkeypatch):
    class Detector(EngineHarness):
        def process_frame(self, frame):
            self.training_status = (
                TrainingStatus("residents") if frame.start >= MONDAY + 2 * HOUR else None
            )
            return super().process_frame(frame)

    detector = Detector()
    monkeypatch.setattr("visitor_detection.engine.pipeline.create_detector", lambda *_: detector)
    states = [(MONDAY, key, False) for key in build_layout().sources]
    moves = [(MONDAY + i * 600, "hall", i % 2 == 1) for i in range(1, 32)]
    result = replay(build_layout(), states + moves, until=MONDAY + 5 * HOUR + 30)

    gaps = json.loads(output.format_json(result, []))["gaps"]
    assert gaps == [
        {"start": format_utc_time(MONDAY + 2 * HOUR), "end": format_utc_time(MONDAY + 5 * HOUR)}
    ]
    assert output.get_gap_notes(result)[0].startswith("Nothing was judged for 3 h 00 min")
    missed = [(MONDAY + 3 * HOUR, MONDAY + 4 * HOUR)]
    assert select_test_visits(missed, MONDAY, result) == missed
