"""Scheduled updates give the same results as an update every minute, with bounded latency."""

from collections import Counter
from dataclasses import replace
import math

from homeassistant.components.calendar import CalendarEvent
from homeassistant.util.dt import utc_from_timestamp
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events

from custom_components.visitor_detection.const import EVENT
from custom_components.visitor_detection.engine.engine import Engine
from custom_components.visitor_detection.engine.units import DAY, HOUR, MINUTE
from custom_components.visitor_detection.runtime.scheduler import IDLE_INTERVAL, Scheduler
from tests.engine.frames import build_layout
from tools.simulator import Scenario, simulate

from .calendar_harness import CalendarHarness, build_event
from .harness import START, IntegrationHarness, build_options, format_local_time, get_timestamp

START_TIME = START.timestamp()


class EntryPair:
    """Two entries on the same sensors: one is scheduled, and the reference never defers."""

    def __init__(self, scheduled, reference, monkeypatch):
        self.scheduled = scheduled
        self.reference = reference
        self.update_counts = Counter()
        scheduled_engine = scheduled.entry.runtime_data.manager.engine
        process_changes = Engine.process_changes

        def count_update(engine, *args, **kwargs):
            self.update_counts[scheduled if engine is scheduled_engine else reference] += 1
            process_changes(engine, *args, **kwargs)

        monkeypatch.setattr(Engine, "process_changes", count_update)
        scheduler = reference.entry.runtime_data.manager._scheduler
        monkeypatch.setattr(scheduler, "try_defer", lambda *_: False)
        self._events = async_capture_events(scheduled.hass, EVENT)

    def get_events(self, home):
        """Return the type and the firing time of each event of `home`."""
        return [
            (event.data["type"], event.time_fired_timestamp)
            for event in self._events
            if event.data["device_id"] == home.device_id
        ]

    async def assert_same_log(self):
        assert await self.scheduled.get_log() == await self.reference.get_log()


@pytest.fixture
def create_pair(harness, hass, freezer, monkeypatch):
    async def create_pair(home, until):
        calendar_harness = CalendarHarness(harness, None)
        reference = IntegrationHarness(hass, freezer)
        calendar_harness.care_calendar.events = [
            CalendarEvent(*map(utc_from_timestamp, p), "Care") for p in home.plans
        ]
        await calendar_harness.add_calendars()
        options = build_options(home.layout) | {"plans": ["calendar.rota"]}
        await harness.set_up(**options)
        await reference.set_up("01JREFERENCE", **options)
        await harness.replay_changes(
            [change for change in home.changes if change[0] < until], step=DAY
        )
        await harness.fire_time_changed(until + 10)
        await harness.advance_by(minutes=2)
        assert harness.get_state("status") == "watching"
        return EntryPair(harness, reference, monkeypatch)

    return create_pair


@pytest.fixture
async def idle_pair(create_pair):
    """Return a pair at night, two minutes into an idle interval."""
    home = simulate(Scenario(seed=3, days=4, start=START_TIME, sensors="very-slow"))
    pair = await create_pair(home, get_timestamp("03:05", day=3))
    await pair.scheduled.advance_to(get_timestamp("03:42", day=3) + 10)
    assert pair.scheduled.entry.runtime_data.manager._scheduler.deferred_until
    return pair


def list_update_minutes(changes, deadline=math.inf, doors=("door",)):
    """Return the minutes after START_TIME at which a scheduler updates within an hour."""
    scheduler = Scheduler(replace(build_layout(), doors=doors))
    changes = [(START_TIME + seconds, key, reading) for seconds, key, reading in changes]
    delivered = []
    minutes = []
    for minute in range(61):
        now = START_TIME + minute * MINUTE + 6
        queued = [change for change in changes if now - MINUTE <= change[0] < now]
        if not scheduler.try_defer(queued, now):
            delivered += scheduler.take_buffer() + queued
            scheduler.schedule(queued, now, deadline if deadline > now else math.inf)
            minutes.append(minute)
    assert delivered == changes
    return minutes


def test_motion_is_buffered_for_idle_interval():
    motion = [(seconds, "hall", seconds % 200 == 0) for seconds in range(0, 3000, 100)]
    assert list_update_minutes(motion) == [0, 10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize(
    ("seconds", "expected"), [(750, [13, *range(14, 45, 2)]), (723, [12, 13, *range(14, 43, 2)])]
)
def test_door_causes_update_for_its_frame_and_shorter_interval(seconds, expected):
    minutes = list_update_minutes([(seconds, "door", True)])
    assert minutes == [0, 10, *expected, 50, 60]


def test_sensor_that_drops_out_or_returns_causes_update():
    minutes = list_update_minutes([(150, "hall", None), (2550, "hall", False)])
    assert {3, 43} <= set(minutes)


def test_home_without_door_has_shorter_idle_interval():
    assert list_update_minutes([], doors=()) == list(range(0, 61, 4))


def test_deadline_causes_update():
    assert list_update_minutes([], deadline=START_TIME + 25 * MINUTE) == [
        0,
        10,
        20,
        25,
        30,
        40,
        50,
        60,
    ]


@pytest.mark.slow
async def test_day_of_care_gives_same_events_with_few_updates(create_pair):
    scenario = Scenario(3, 4, START_TIME, sensors="slow", resident="frail", planned_visits=3)
    home = simulate(scenario)
    home.plans.append((get_timestamp("05:00", day=3), get_timestamp("05:30", day=3)))
    pair = await create_pair(home, get_timestamp("04:00", day=3))
    scheduled = pair.scheduled
    end = get_timestamp("15:00", day=3)
    await scheduled.replay_changes([c for c in home.changes if scheduled.now < c[0] < end], MINUTE)

    await pair.assert_same_log()
    events = sorted(pair.get_events(scheduled))
    expected = sorted(pair.get_events(pair.reference))
    assert [kind for kind, _ in events] == [kind for kind, _ in expected]
    kinds = {kind for kind, _ in events}
    assert kinds >= {"visit_started", "visit_ended", "planned_visit_seen", "planned_visit_overdue"}
    for (kind, time), (_, expected_time) in zip(events, expected, strict=True):
        max_latency = 0 if kind == "planned_visit_overdue" else IDLE_INTERVAL
        assert 0 <= time - expected_time <= max_latency, kind
    assert pair.update_counts[scheduled] < 0.5 * pair.update_counts[pair.reference]


async def test_only_changed_calendar_is_passed_to_engine(harness, monkeypatch):
    calendar_harness = CalendarHarness(harness, None)
    listings = []
    sync_calendar = Engine.sync_calendar

    def record_listing(engine, source, listing, now):
        listings.append(listing)
        sync_calendar(engine, source, listing, now)

    calendar_harness.care_calendar.events = [build_event("14:00", "14:30")]
    await calendar_harness.set_up()
    await calendar_harness.advance_to("08:30")
    monkeypatch.setattr(Engine, "sync_calendar", record_listing)
    await calendar_harness.advance_to("09:30")
    assert listings == []
    manager = harness.entry.runtime_data.manager
    (read_until,) = await manager.async_read(
        lambda engine: engine.queries.calendar_read_times.values()
    )
    assert read_until > get_timestamp("09:00")

    calendar_harness.care_calendar.events = [build_event("15:00", "15:30")]
    await calendar_harness.advance_to("10:30")
    assert len(listings) == 1
    (plan,) = await manager.async_read(
        lambda engine: engine.queries.get_planned_visits(0, get_timestamp("23:00"))
    )
    assert plan.start == get_timestamp("15:00")


async def test_logged_visit_sets_no_deadline_without_calendars(home):
    await home.call_action("add_visit", start=home.now - 90, end=home.now - 20)
    assert home.entry.runtime_data.manager.engine.get_next_deadline() == math.inf


@pytest.mark.slow
async def test_idle_hour_has_six_updates(idle_pair):
    idle_pair.update_counts.clear()
    await idle_pair.scheduled.advance_by(hours=1)
    assert idle_pair.update_counts[idle_pair.reference] >= 60
    assert idle_pair.update_counts[idle_pair.scheduled] == 6
    await idle_pair.assert_same_log()


async def test_read_processes_buffered_changes(idle_pair):
    def read_activity(engine):
        return engine.next_frame_time, engine.queries.get_room_activity(
            room.code, start, start + HOUR
        )

    scheduled = idle_pair.scheduled
    layout = scheduled.entry.runtime_data.manager.layout
    room = next(room for room in layout.rooms if room.name.lower() == "bedroom")
    start = scheduled.now
    idle_pair.update_counts.clear()
    scheduled.pulse_sensors(*room.sensors)
    await scheduled.advance_to(start + MINUTE)
    assert idle_pair.update_counts[scheduled] == 0

    actual, expected = [
        await home.entry.runtime_data.manager.async_read(read_activity)
        for home in (scheduled, idle_pair.reference)
    ]
    assert actual == expected
    assert actual[0] > scheduled.now - 2 * MINUTE
    assert actual[1]


async def test_outage_shows_within_one_minute(idle_pair):
    scheduled = idle_pair.scheduled
    for entity_id in scheduled.entry.runtime_data.manager.layout.sensors:
        scheduled.set_state(entity_id, "unavailable")
    await scheduled.advance_by(minutes=1)
    assert scheduled.get_state("status") == "no_data"


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [3, 180, -3, -40])
async def test_clock_jump_while_deferring_is_gap(idle_pair, shift_wall_clock, minutes):
    scheduled = idle_pair.scheduled
    jump_time = scheduled.now
    shift_wall_clock(minutes=minutes)
    await scheduled.advance_by(minutes=max(0, -minutes) + 10)

    await idle_pair.assert_same_log()
    assert scheduled.get_state("status") == "watching"
    gap = (await scheduled.get_log())["gaps"][-1]
    assert gap["start"] < format_local_time(jump_time + minutes * MINUTE / 2) < gap["end"]
