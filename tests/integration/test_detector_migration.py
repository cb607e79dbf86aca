"""The automatic detector loads the state that release 2.0 stored."""

from base64 import b64decode
import zlib

import numpy as np
import pytest

from custom_components.visitor_detection.config.options import read_layout
from custom_components.visitor_detection.engine.detectors.base import Sensitivity
from custom_components.visitor_detection.engine.detectors.hsmm.detector import HsmmDetector
from custom_components.visitor_detection.engine.detectors.hsmm.frame_builder import (
    FrameBuilder,
    FrameBuilderState,
)
from custom_components.visitor_detection.engine.detectors.hsmm.frames import (
    DOOR_FLAGS_SHIFT,
    FRAME_SECONDS,
    ONSET_BIT,
    FrameTable,
    FrameTableState,
    OpeningType,
)
from custom_components.visitor_detection.engine.preprocessing.frames import (
    EDGE_DTYPE,
    FRAME_DTYPE,
    FrameBatch,
    SensorTiming,
)
from custom_components.visitor_detection.storage.migrations import migrate_model

from .test_format_2 import load_fixture


def load_model(name):
    """Return a fixture's layout and its model state in format 2."""
    fixture = load_fixture(name)
    key = f"visitor_detection.{fixture['entry']['entry_id']}.learning"
    return read_layout(fixture["entry"]["options"]), fixture["files"][key]["data"]


def decode_format_2_frames(history):
    """Decode the frames with the record layout of release 2.0, under the current names."""
    byte_columns = ("activity", "last_room", "inactive_frames", "frames_since_door", "has_opening")
    more_byte_columns = (
        *("opening_type", "latched", "quiet_hour", "residents", "observed", "room_coverage"),
        *("door_coverage", "window_observed", "empty_posterior", "visitor_posterior"),
    )
    dtype = np.dtype(
        [
            ("number", "<i4"),
            ("slot", "<u2"),
            ("motion", "<u4", (len(history["sensors"]),)),
            *((name, "u1") for name in byte_columns),
            ("opening_ms", "<u4", (2,)),
            *((name, "u1") for name in more_byte_columns),
            ("event_posterior", "u1", (25,)),
            ("entrance", "u1"),
        ]
    )
    planes = [np.frombuffer(zlib.decompress(b64decode(day)), np.uint8) for day in history["days"]]
    records = b"".join(day.reshape(dtype.itemsize, -1).T.tobytes() for day in planes)
    return np.frombuffer(records, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format_2", "format_2_couple"])
def test_frames_and_classifier_are_loaded_unchanged(name):
    layout, model = load_model(name)
    detector = HsmmDetector(layout, Sensitivity.BALANCED, residents_confirmed=True)
    detector.restore(migrate_model(model, 2)["detector"])
    assert detector.training_status is None

    state = detector.serialize()
    old = model["detector"]
    assert state["trainer"]["classifier"]["weights"] == old["learner"]["classifier"]["weights"]
    assert len(state["devices"]["records"]) == len(old["witnesses"]["ticks"])
    table = FrameTable(layout)
    table.set_state(FrameTableState(**state["frame_table"]))
    expected = decode_format_2_frames(old["history"])
    assert len(expected) > 1440
    for column in expected.dtype.names:
        assert np.array_equal(table.frames[column], expected[column]), column


def test_half_built_frame_is_completed_after_migration():
    layout, model = load_model("format_2")
    ticker = model["detector"]["ticker"]
    start = ticker["open"]["tick"] * FRAME_SECONDS
    first, second, *_ = layout.sensors
    model["time"] = start + 60
    ticker["bits"] = dict.fromkeys(layout.sensors, 0)
    ticker["bits"] |= {first: ONSET_BIT | 0b1100_0110, second: ONSET_BIT}
    ticker["on"] = [[second, start + 51]]
    ticker["open"] |= {"minutes": 1, "openings": [start + 2], "door_moved": start + 9}
    ticker["open"]["door_open"] = False
    state = FrameBuilderState(**migrate_model(model, 2)["detector"]["frame_builder"])

    minutes = np.zeros(1, FRAME_DTYPE)
    minutes["observed"] = True
    timings = [(SensorTiming(30, 600),) * len(layout.sensors)]
    batch = FrameBatch(start + 60, minutes, np.zeros(0, EDGE_DTYPE), [], [], [], [], {}, timings)
    [frame], _ = FrameBuilder(layout, state).transform(batch)
    assert frame["observed"]
    assert (frame["motion"][:2] % (1 << DOOR_FLAGS_SHIFT)).tolist() == [
        ONSET_BIT | 0b1100_0110,
        ONSET_BIT | ONSET_BIT - (1 << 10),
    ]
    assert (frame["opening_ms"][0], frame["opening_type"]) == (2000, OpeningType.BRIEF)
