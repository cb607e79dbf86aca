"""Serialization of records, and their compatibility with later releases."""

import pytest

from tests.engine.frames import round_trip_json
from visitor_detection.engine.detectors.base import VisitCandidate
from visitor_detection.engine.events import OutboxEvent, VisitEventType
from visitor_detection.engine.planned_visits.models import Outcome
from visitor_detection.engine.reasons import Reason, ReasonCode
from visitor_detection.engine.serialization import UnknownEnumValueError, serialize_state
from visitor_detection.engine.visits.models import Detection, Visit

REASON = Reason(ReasonCode.ROOMS_TOGETHER, ("hall", "living"), 9)
DETECTION = Detection("a", VisitCandidate(60, None, reasons=(REASON,)))


def test_serialized_record_omits_default_values():
    reasons = [{"code": "rooms_together", "rooms": ["hall", "living"], "value": 9}]
    assert DETECTION.serialized == {
        "id": "a",
        "candidate": {"start": 60, "end": None, "reasons": reasons},
    }


def test_serialized_state_includes_default_values():
    assert serialize_state(REASON)["text"] == ""


@pytest.mark.parametrize("event_type", [VisitEventType.ENDED, Outcome.PENDING])
def test_union_of_enums_keeps_its_member(event_type):
    event = OutboxEvent(1, 60, event_type, Visit("a", 0, 60, reasons=(REASON,)))
    loaded = OutboxEvent.load(round_trip_json(event.serialized))
    assert loaded == event
    assert loaded.event_type is event_type


def test_unknown_field_and_reason_are_skipped_and_written_back():
    data = round_trip_json(DETECTION.serialized) | {"later_field": 1}
    data["candidate"]["reasons"].insert(0, {"code": "later_code"})
    loaded = Detection.load(data)
    assert loaded == DETECTION
    assert loaded.serialized == data


@pytest.mark.parametrize(
    "fields",
    [
        {"event_type": "later"},
        {"previous_outcome": "later"},
        {"visit": {"id": "a", "start": 0, "end": 1, "source": "later"}},
    ],
)
def test_unknown_enum_value_raises_its_own_error(fields):
    with pytest.raises(UnknownEnumValueError):
        OutboxEvent.load({"id": 1, "time": 60, "event_type": "visit_ended"} | fields)


def test_invalid_value_error_names_field_and_omits_value():
    with pytest.raises(ValueError, match=r"^VisitCandidate\.start is not of type float$") as error:
        Detection.load({"id": "a", "candidate": {"start": "Anna", "end": None}})
    assert error.type is ValueError
    assert error.value.__suppress_context__
