"""An integration harness with fake calendars and regular motion."""

from homeassistant.components.calendar import CalendarEntity, CalendarEvent
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
from pytest_homeassistant_custom_component.common import setup_test_component_platform

from .harness import DOOR, HALL, SENSORS, get_timestamp


def build_event(start, end, summary="Carer", day=0, **details):
    """Return a calendar event between two clock times."""
    times = (
        dt_util.utc_from_timestamp(get_timestamp(clock_time, day)) for clock_time in (start, end)
    )
    return CalendarEvent(*times, summary, **details)


class FakeCalendar(CalendarEntity):
    """A calendar that can fail, hang, or change only when it is refreshed."""

    event = None
    _attr_should_poll = False

    def __init__(self, name, *events):
        self._attr_name = name
        self.events = list(events)
        self.events_after_refresh = None
        self.error = None
        self.release_event = None

    async def async_update(self):
        if self.events_after_refresh is not None:
            self.events = self.events_after_refresh

    async def async_get_events(self, hass, start_date, end_date):
        if self.release_event:
            await self.release_event.wait()
        if self.error:
            raise self.error
        return [
            event
            for event in self.events
            if event.start_datetime_local < end_date and start_date < event.end_datetime_local
        ]


class CalendarHarness:
    """The main calendar has one event from 09:00 to 09:30. The grace period is 15 minutes."""

    def __init__(self, harness, fake_detector):
        self.home = harness
        self.fake_detector = fake_detector
        self.care_calendar = FakeCalendar("Rota", build_event("09:00", "09:30"))
        self.family = FakeCalendar("Family")

    async def add_calendars(self):
        hass = self.home.hass
        setup_test_component_platform(hass, "calendar", [self.care_calendar, self.family])
        await async_setup_component(hass, "calendar", {"calendar": {"platform": "test"}})
        await self.home.block_till_done()

    async def set_up(self, **options):
        await self.add_calendars()
        await self.home.set_up(**{"plans": ["calendar.rota"], "grace": 15} | options)
        await self.advance_to("08:02")
        self.home.pulse_sensors(DOOR, HALL)

    async def advance_to(self, clock_time, day=0):
        """Advance to `clock_time` with one motion pulse every five minutes."""
        while self.home.now < get_timestamp(clock_time, day):
            await self.home.advance_to(
                min(get_timestamp(clock_time, day), self.home.now + 300), step=300
            )
            self.home.pulse_sensors(SENSORS[int(self.home.now // 300) % 3], seconds=2)

    async def detect_visit(self, start, end):
        """Let the fake detector find a visit while it happens."""
        earlier = [(finding.start, finding.end) for finding in self.fake_detector.candidates]
        await self.advance_to(start)
        self.fake_detector.set_candidates(*earlier, (get_timestamp(start), None))
        await self.advance_to(end)
        self.fake_detector.set_candidates(*earlier, (get_timestamp(start), get_timestamp(end)))

    @property
    def events(self):
        return [event for event in self.home.events if "outcome" in event]

    @property
    def event_types(self):
        return [event["type"].removeprefix("planned_visit_") for event in self.events]

    async def get_planned_visits(self):
        return (await self.home.get_log())["planned_visits"]

    async def get_outcomes(self):
        return [planned_visit["outcome"] for planned_visit in await self.get_planned_visits()]

    async def override(self, answer, **data):
        call_id = self.events[0]["call_id"]
        return await self.home.call_action("answer_call", call_id=call_id, answer=answer, **data)
