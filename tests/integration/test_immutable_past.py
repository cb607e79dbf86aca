"""Property test: settings, repairs, calendars, purges, restarts and lost files keep the past.

Each seed applies every operation once, in random order, to a simulated home that runs with a
recorder and the real detector. Sensor data continues between the operations.
"""

from bisect import bisect_right
from copy import deepcopy
from datetime import datetime, timedelta
from itertools import pairwise
from operator import itemgetter
from random import Random
from zoneinfo import ZoneInfo

from homeassistant.components.calendar import CalendarEntity, CalendarEvent
from homeassistant.data_entry_flow import FlowResultType
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import issue_registry as ir
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import setup_test_component_platform
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_purge_done,
    async_wait_recording_done,
)

from custom_components.visitor_detection.config.validation import (
    convert_form_to_options,
    convert_options_to_form,
)
from custom_components.visitor_detection.const import DOMAIN
from custom_components.visitor_detection.engine.units import DAY, HOUR, MINUTE
from custom_components.visitor_detection.runtime.issues import ISSUE_CROWDED, async_create_issue
from tools.simulator import Scenario, simulate

from .harness import ENTRY_ID, START, STATES, build_options
from .test_config_flow import submit_options

START_TIME = START.timestamp()
SETUP_TIME = START_TIME + 3 * DAY
FIRST_OPERATION_TIME = SETUP_TIME + DAY
REVISION_WINDOW = 22 * HOUR
"""New sensor data may revise the last 20 hours, plus a planned visit's grace period."""
MODEL_KEY = f"{DOMAIN}.{ENTRY_ID}.learning"
DOORBELL = "binary_sensor.doorbell"
PLAN_SOURCES = ("calendar.agency", "calendar.family", "schedule.care")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_time(iso_time):
    return iso_time and datetime.fromisoformat(iso_time).timestamp()


class SeriesCalendar(CalendarEntity):
    """Daily series at local times, which follow Home Assistant's time zone."""

    event = None

    def __init__(self, name, series):
        self._attr_name = name
        self.series = series
        self.shift = timedelta()
        self.listed_from = START_TIME

    async def async_get_events(self, hass, start_date, end_date):
        events = []
        for day_index in range(-1, (end_date - start_date).days + 2):
            day = start_date.date() + timedelta(days=day_index)
            for index, (start_time, end_time) in enumerate(self.series):
                start, end = (
                    datetime.combine(day, time, dt_util.get_default_time_zone()) + self.shift
                    for time in (start_time, end_time)
                )
                if start < end_date and start_date < end and start.timestamp() >= self.listed_from:
                    uid = f"{self.name}-{index}"
                    recurrence_id = start.strftime("%Y%m%dT%H%M%S")
                    events.append(
                        CalendarEvent(start, end, "Carer", uid=uid, recurrence_id=recurrence_id)
                    )
        return events


class Simulation:
    """A simulated home in Home Assistant, and the records that have settled in its log."""

    def __init__(self, harness, hass_storage, seed):
        self.home = harness
        self.hass = harness.hass
        self.storage = hass_storage
        self.recording = simulate(
            Scenario(seed=seed, days=10, start=START_TIME, sensors="very-slow", planned_visits=3)
        )
        self.entity_ids = {key: key for key in self.recording.layout.sources}
        """The entity that reports each simulated sensor. A deleted sensor has no entry."""
        self.next_change_index = 0
        self.calendars = []
        self.model_backup = None
        self.settled_until = START_TIME
        self.settled_visits = {}
        self.settled_outcomes = {}
        self.checked_event_count = 0

    async def set_up(self):
        """Record three days, add the entry, run it for a day, and make some corrections."""
        for room, sensors in self.recording.rooms.items():
            for sensor in sensors:
                self.register_sensor(sensor, "motion", room)
        for door in self.recording.doors:
            self.register_sensor(door, "door", "hall")
        self.home.set_state(DOORBELL, "off")
        await self._set_up_plan_sources()
        await self.advance_to(SETUP_TIME, step=DAY)
        await async_wait_recording_done(self.hass)
        form = build_options(self.recording.layout) | {"plans": [PLAN_SOURCES[0]]}
        await self.home.set_up(**convert_form_to_options(self.hass, form, {}))
        self.model_backup = deepcopy(self.storage[MODEL_KEY])
        await self.advance_to(FIRST_OPERATION_TIME)

        log = await self.home.get_log()
        named, confirmed, *_ = (visit["visit_id"] for visit in log["visits"])
        await self.home.call_action("name_visit", visit_id=named, name="Nurse")
        await self.home.call_action("confirm_visit", visit_id=confirmed)
        await self.home.call_action("add_visit", start=START_TIME - 2 * HOUR, end=START_TIME - HOUR)
        call_id = log["planned_visits"][1]["call_id"]
        await self.home.call_action("answer_call", call_id=call_id, answer="cancelled")
        await self.check_past()
        assert len(self.settled_visits) >= 6
        assert len(self.settled_outcomes) >= 6

    async def _set_up_plan_sources(self):
        time_zone = ZoneInfo(self.recording.time_zone)
        series = sorted(
            tuple(datetime.fromtimestamp(time, time_zone).time() for time in interval)
            for interval in self.recording.plans[:3]
        )
        self.calendars = [SeriesCalendar(name, series) for name in ("Agency", "Family")]
        setup_test_component_platform(self.hass, "calendar", self.calendars)
        blocks = [{"from": f"{start:%H:%M}", "to": f"{end:%H:%M}"} for start, end in series]
        config = {
            "calendar": {"platform": "test"},
            "schedule": {"care": {"name": "Carer"} | dict.fromkeys(WEEKDAYS, blocks)},
        }
        for domain in ("repairs", *config):
            assert await async_setup_component(self.hass, domain, config)

    def register_sensor(self, entity_id, device_class, room):
        registry = er.async_get(self.hass)
        object_id = entity_id.partition(".")[2]
        self.hass.states.async_remove(entity_id)
        registry.async_get_or_create(
            "binary_sensor",
            "zha",
            object_id,
            suggested_object_id=object_id,
            original_device_class=device_class,
        )
        area = ar.async_get(self.hass).async_get_or_create(room)
        registry.async_update_entity(entity_id, area_id=area.id)
        self.home.set_state(entity_id, "off")

    async def delete_sensor(self, key):
        """Delete the entity of the simulated sensor `key`, and wait for its repair issue."""
        entity_id = self.entity_ids.pop(key)
        er.async_get(self.hass).async_remove(entity_id)
        self.hass.states.async_remove(entity_id)
        await self.advance_to(self.home.now + 2 * MINUTE, step=MINUTE)

    async def advance_to(self, time, step=HOUR):
        """Replay the sensors up to `time`, firing timers every `step` seconds."""
        time = round(time)  # The frozen clock could never reach a fraction of a microsecond.
        changes = self.recording.changes
        end_index = bisect_right(changes, time, key=itemgetter(0))
        for change_time, key, value in changes[self.next_change_index : end_index]:
            await self.home.advance_to((change_time - 10) // step * step + 10, step)
            self.home.set_time(max(change_time, self.home.now))
            if key in self.entity_ids:
                self.home.set_state(self.entity_ids[key], STATES[value])
        self.next_change_index = end_index
        await self.home.advance_to(time, step)

    @property
    def form(self):
        return convert_options_to_form(self.hass, self.home.entry.options)

    async def submit_options(self, **values):
        result = await submit_options(self.home, **values)
        while result["type"] is FlowResultType.MENU:
            result = await self.hass.config_entries.options.async_configure(
                result["flow_id"], {"next_step_id": "keep"}
            )
        assert result["type"] is FlowResultType.CREATE_ENTRY, result
        await self.home.block_till_done()

    async def run_repair(self, kind, *user_inputs):
        issues = ir.async_get(self.hass).issues.values()
        issue_id, *_ = (issue.issue_id for issue in issues if issue.translation_key == kind)
        flows = self.hass.data["repairs"]["flow_manager"]
        result = await flows.async_init(DOMAIN, context={"issue_id": issue_id})
        for user_input in user_inputs:
            result = await flows.async_configure(result["flow_id"], user_input)
        assert result["type"] is FlowResultType.CREATE_ENTRY, result
        await self.home.block_till_done()

    async def check_past(self):
        """Assert that the settled records are unchanged, then add those that have settled since."""
        log = await self.home.get_log()
        visits = {
            visit["visit_id"]: (
                parse_time(visit["start"]),
                parse_time(visit["end"]) or self.home.now,
                visit["source"],
                visit.get("name"),
            )
            for visit in log["visits"]
        }
        outcomes = {
            planned_visit["call_id"]: (
                parse_time(planned_visit["planned_start"]),
                parse_time(planned_visit["planned_end"]),
                planned_visit["outcome"],
                planned_visit["visit_id"],
            )
            for planned_visit in log["planned_visits"]
        }
        assert {key: visits.get(key) for key in self.settled_visits} == self.settled_visits
        # Reprocessing may add a missed visit, but no planned visit may join the settled days.
        assert select_ended(outcomes, self.settled_until) == self.settled_outcomes
        assert len(visits) == len(log["visits"])
        assert find_overlaps(visits) == []
        for event in self.home.events[self.checked_event_count :]:
            end = parse_time(event.get("planned_end") or event["end"])
            assert event["visit_id"] not in self.settled_visits, event
            assert end is None or end > self.settled_until, event

        self.checked_event_count = len(self.home.events)
        self.settled_until = self.home.now - REVISION_WINDOW
        self.settled_visits = select_ended(visits, self.settled_until)
        self.settled_outcomes = select_ended(outcomes, self.settled_until)


def select_ended(records, time):
    """Return the `records`, whose values begin with a start and an end, that ended by `time`."""
    return {key: record for key, record in records.items() if record[1] <= time}


def find_overlaps(records):
    ordered = sorted(records.values(), key=itemgetter(0))
    return [(first, second) for first, second in pairwise(ordered) if second[0] < first[1]]


async def toggle_door(simulation, rng):
    doors = [simulation.entity_ids[key] for key in simulation.recording.doors]
    await simulation.submit_options(doors=[] if simulation.form["doors"] else doors)


async def change_rooms(simulation, rng):
    """Remove a room, or merge it into another."""
    rooms = simulation.form["rooms"]
    removed = rooms.pop(rng.randrange(len(rooms)))
    if rng.random() < 0.5:
        rng.choice(rooms)["sensors"] += removed["sensors"]
    await simulation.submit_options(rooms=rooms)


async def change_residents(simulation, rng):
    await simulation.submit_options(residents=3 - simulation.form.get("residents", 1))


async def select_entropy_method(simulation, rng):
    measure = rng.choice(["shen", "peren", "mpe"])
    await simulation.submit_options(detection={"method": "entropy", "measure": measure})


async def select_automatic_method(simulation, rng):
    await simulation.submit_options(detection={"method": "auto"})


async def change_sensitivity(simulation, rng):
    await simulation.submit_options(sensitivity=rng.choice(["cautious", "eager"]))


async def add_doorbell(simulation, rng):
    await simulation.submit_options(devices={"doorbells": [DOORBELL]})


async def change_tolerances(simulation, rng):
    tolerances = {
        "grace": rng.choice([0, 5, 90]),
        "minimum_length": rng.choice([0, 45]),
        "minimum_share": rng.choice([0, 100]),
    }
    await simulation.submit_options(expected={"plans": simulation.form["plans"]} | tolerances)


async def change_time_zone(simulation, rng):
    time_zone = rng.choice(["Europe/London", "Asia/Kolkata", "America/New_York"])
    await simulation.hass.config.async_update(time_zone=time_zone)
    await simulation.home.block_till_done()


def choose_room_sensor(simulation, rng):
    """Return the room name and the simulated key of a random configured motion sensor."""
    room = rng.choice(simulation.form["rooms"])
    keys = {entity_id: key for key, entity_id in simulation.entity_ids.items()}
    return room["name"], keys[room["sensors"][0]]


async def repair_by_replacing_sensor(simulation, rng):
    room, key = choose_room_sensor(simulation, rng)
    await simulation.delete_sensor(key)
    simulation.entity_ids[key] = replacement = f"{key}_replacement"
    simulation.register_sensor(replacement, "motion", room)
    user_input = {"entity_id": replacement, "alike": rng.random() < 0.5}
    await simulation.run_repair("source_deleted", {"next_step_id": "replace"}, user_input)


async def repair_by_dropping_sensor(simulation, rng):
    await simulation.delete_sensor(choose_room_sensor(simulation, rng)[1])
    await simulation.run_repair("source_deleted", {"next_step_id": "drop"})


async def repair_by_dropping_door(simulation, rng):
    """Drop the deleted door. It is then paired again, so that `toggle_door` can add it."""
    if not simulation.form["doors"]:
        await toggle_door(simulation, rng)
    (door,) = simulation.recording.doors
    await simulation.delete_sensor(door)
    await simulation.run_repair("source_deleted", {"next_step_id": "drop"})
    simulation.entity_ids[door] = f"{door}_replacement"
    simulation.register_sensor(simulation.entity_ids[door], "door", "hall")


async def repair_resident_count(simulation, rng):
    async_create_issue(simulation.hass, simulation.home.entry, ISSUE_CROWDED)
    await simulation.run_repair(ISSUE_CROWDED, {"residents": 2})


async def drop_past_events(simulation, rng):
    for calendar in simulation.calendars:
        calendar.listed_from = simulation.home.now


async def list_no_events(simulation, rng):
    """Answer with empty listings for seven hours, which includes a long look-back."""
    series = simulation.calendars[0].series
    for calendar in simulation.calendars:
        calendar.series = []
    await simulation.advance_to(simulation.home.now + 7 * HOUR)
    await simulation.check_past()
    for calendar in simulation.calendars:
        calendar.series = series


async def move_series(simulation, rng):
    shift = timedelta(minutes=rng.choice([-120, -20, 20, 120]))
    for calendar in simulation.calendars:
        calendar.shift += shift


async def replace_plan_source(simulation, rng):
    others = [source for source in PLAN_SOURCES if source not in simulation.form["plans"]]
    await simulation.submit_options(expected={"plans": [rng.choice(others)]})


async def purge_recorder(simulation, rng):
    data = {"keep_days": rng.choice([0, 1, 2])}
    await simulation.hass.services.async_call("recorder", "purge", data, blocking=True)
    await async_wait_purge_done(simulation.hass)


async def restart(simulation, rng):
    await simulation.home.unload_entry()
    await simulation.advance_to(simulation.home.now + rng.uniform(0, 3 * HOUR))
    await simulation.home.load_entry()


async def crash(simulation, rng):
    await simulation.home.crash(simulation.storage)


async def delete_model_file(simulation, rng):
    await simulation.home.unload_entry()
    del simulation.storage[MODEL_KEY]
    await simulation.home.load_entry()


async def truncate_model_file(simulation, rng):
    """Keep only the first keys. Core loads invalid JSON as None, like a deleted file."""
    await simulation.home.unload_entry()
    items = list(simulation.storage[MODEL_KEY]["data"].items())
    simulation.storage[MODEL_KEY]["data"] = dict(items[: rng.randrange(len(items))])
    await simulation.home.load_entry()


async def restore_old_model_file(simulation, rng):
    await simulation.home.unload_entry()
    simulation.storage[MODEL_KEY] = deepcopy(simulation.model_backup)
    await simulation.home.load_entry()


OPERATIONS = (
    toggle_door,
    change_rooms,
    change_residents,
    select_entropy_method,
    select_automatic_method,
    change_sensitivity,
    add_doorbell,
    change_tolerances,
    change_time_zone,
    repair_by_replacing_sensor,
    repair_by_dropping_sensor,
    repair_by_dropping_door,
    repair_resident_count,
    drop_past_events,
    list_no_events,
    move_series,
    replace_plan_source,
    purge_recorder,
    restart,
    crash,
    delete_model_file,
    truncate_model_file,
    restore_old_model_file,
)


async def run_operations(harness, hass_storage, seed, operations):
    """Apply `operations` to the home of `seed`, and check the past after each.

    An operation's parameters depend only on `seed` and its name, so a failing sequence can be
    shortened by leaving operations out.
    """
    simulation = Simulation(harness, hass_storage, seed)
    applied = []
    try:
        await simulation.set_up()
        for operation in operations:
            applied.append(operation.__name__)
            rng = Random(f"{seed} {operation.__name__}")
            await operation(simulation, rng)
            await simulation.check_past()
            await simulation.advance_to(harness.now + rng.uniform(0.5, 6) * HOUR)
            await simulation.check_past()
        # Calendars are read far back only every six hours.
        await simulation.advance_to(harness.now + 7 * HOUR)
        await simulation.check_past()
        assert harness.now < simulation.recording.changes[-1][0]
    except AssertionError as error:
        error.add_note(f"seed={seed}, operations={applied}")
        raise
    finally:
        await harness.hass.data["entity_components"]["schedule"].async_remove_entity(
            "schedule.care"
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_settled_visits_and_outcomes_never_change(recorder, harness, hass_storage, seed):
    operations = Random(seed).sample(OPERATIONS, len(OPERATIONS))
    await run_operations(harness, hass_storage, seed, operations)
