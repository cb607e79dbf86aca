"""When `visit_reassigned` reports company that stayed after a planned visit."""

import pytest

from tests.engine.calendar_harness import CalendarHarness
from tests.engine.harness import parse_time
from visitor_detection.engine.events import VisitEventType


@pytest.mark.parametrize(
    ("final_interval", "expected_ends"), [("9:00-9:30", []), ("9:00-10:10", ["10:10"])]
)
def test_oscillating_end_is_reassigned_only_once_stable(final_interval, expected_ends):
    home = CalendarHarness("9:00-9:30")
    home.arrive("9:00")
    home.leave("9:30")
    home.open_door("10:10")
    for interval in ("9:00-10:10", "9:00-9:30", "9:00-10:10", final_interval):
        home.set_candidates(interval)
        home.advance_to(home.now + 600)
    assert "reassigned" not in home.event_types
    home.advance_to("12:00")
    assert [
        event.visit.end for event in home.events if event.event_type is VisitEventType.REASSIGNED
    ] == [parse_time(end) for end in expected_ends]
