"""A harness that drives the integration through states, actions and the clock."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta
from time import sleep

from homeassistant.config_entries import ConfigEntryState
from homeassistant.core import callback
from homeassistant.helpers import device_registry as dr
from homeassistant.helpers import entity_registry as er
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
from pytest_homeassistant_custom_component.common import (
    MockConfigEntry,
    async_capture_events,
    async_fire_time_changed,
)

from custom_components.visitor_detection.const import DOMAIN, EVENT

START = datetime(2026, 3, 2, 7, 0, 10, tzinfo=UTC)
"""Monday 08:00:10 in Berlin, just after the engine's update for that minute."""
HALL, KITCHEN, LOUNGE = SENSORS = [
    f"binary_sensor.{room}" for room in ("hall", "kitchen", "lounge")
]
DOOR = "binary_sensor.front_door"
OPTIONS = {
    "rooms": [
        {"name": "Hall", "code": 1, "sensors": [HALL]},
        {"name": "Kitchen", "code": 3, "sensors": [KITCHEN]},
        {"name": "Lounge", "code": 5, "sensors": [LOUNGE]},
    ],
    "doors": [DOOR],
}
ENTRY_ID = "01JDWELLING"
STATES = {True: "on", False: "off", None: "unavailable"}


def get_timestamp(clock_time, day=0):
    """Return the timestamp of the local `clock_time` ("HH:MM"), `day` days after `START`."""
    hour, minute = map(int, clock_time.split(":"))
    local_time = dt_util.as_local(START).replace(hour=hour, minute=minute, second=0)
    return (local_time + timedelta(days=day)).timestamp()


def format_local_time(time):
    return dt_util.as_local(dt_util.utc_from_timestamp(time)).isoformat(timespec="seconds")


def build_options(layout):
    """Return the `rooms` and `doors` options for an engine layout."""
    rooms = [
        {"name": room.name, "code": room.code, "sensors": list(room.sensors)}
        for room in layout.rooms
    ]
    return {"rooms": rooms, "doors": list(layout.doors)}


class IntegrationHarness:
    """One config entry in a test instance of Home Assistant with a frozen clock."""

    def __init__(self, hass, freezer):
        self.hass = hass
        self._freezer = freezer
        self.entry = None
        self._events = async_capture_events(hass, EVENT)
        for entity_id in (*SENSORS, DOOR):
            self.set_state(entity_id, "off")

    async def set_up(self, entry_id=ENTRY_ID, **options):
        self.entry = MockConfigEntry(
            domain=DOMAIN, title="Flat", entry_id=entry_id, options=deepcopy(OPTIONS) | options
        )
        self.entry.add_to_hass(self.hass)
        await self.load_entry()

    async def load_entry(self):
        await self.hass.config_entries.async_setup(self.entry.entry_id)
        await self.block_till_done()

    async def unload_entry(self):
        await self.hass.config_entries.async_unload(self.entry.entry_id)
        await self.block_till_done()

    async def restart(self, **downtime):
        """Unload the entry, advance the clock by `downtime`, and load it again."""
        await self.unload_entry()
        self._freezer.tick(timedelta(**downtime))
        await self.load_entry()

    async def crash(self, hass_storage, **downtime):
        """Restart with the storage as it is now, discarding what unloading would save."""
        on_disk = deepcopy(hass_storage)
        await self.unload_entry()
        hass_storage.clear()
        hass_storage.update(on_disk)
        self._freezer.tick(timedelta(**downtime))
        await self.load_entry()

    @property
    def is_loaded(self):
        return self.entry is not None and self.entry.state is ConfigEntryState.LOADED

    async def close(self):
        if self.is_loaded:
            await self.unload_entry()

    async def block_till_done(self):
        await self.hass.async_block_till_done(wait_background_tasks=True)

    async def wait_for_condition(self, condition):
        """Yield to other threads, without advancing the clock, until `condition()` is true."""
        while not condition():
            await self.hass.async_add_executor_job(sleep, 0.001)

    @property
    def now(self):
        return dt_util.utcnow().timestamp()

    def set_time(self, time):
        self._freezer.move_to(dt_util.utc_from_timestamp(time))

    async def advance_to(self, time, step=60):
        """Advance the clock to `time`, firing Home Assistant's timers every `step` seconds."""
        while self.now < time:
            await self.fire_time_changed(min(time, (self.now - 10) // step * step + step + 10))

    async def fire_time_changed(self, time):
        self.set_time(time)
        async_fire_time_changed(self.hass)
        await self.block_till_done()

    async def advance_by(self, step=60, **duration):
        await self.advance_to(self.now + timedelta(**duration).total_seconds(), step)

    def set_state(self, entity_id, state, **attributes):
        self.hass.states.async_set(entity_id, state, attributes)

    def pulse_sensors(self, *entity_ids, seconds=5):
        """Turn each entity on for `seconds`, one after the other."""
        for entity_id in entity_ids:
            self.set_state(entity_id, "on")
            self._freezer.tick(seconds)
            self.set_state(entity_id, "off")

    async def replay_changes(self, changes, step=600):
        """Set the state of each (time, entity id, value) in `changes` at its time."""
        for time, entity_id, state in changes:
            await self.advance_to((time - 10) // step * step + 10, step)
            self.set_time(time)
            self.set_state(entity_id, STATES.get(state, state))

    def get_entity_id(self, key):
        """Return the id of the entry's entity with the translation key `key`."""
        entities = er.async_entries_for_config_entry(er.async_get(self.hass), self.entry.entry_id)
        return next(entity.entity_id for entity in entities if entity.translation_key == key)

    def get_state(self, key):
        return self.hass.states.get(self.get_entity_id(key)).state

    def get_attributes(self, key):
        return self.hass.states.get(self.get_entity_id(key)).attributes

    @property
    def device_id(self):
        (device,) = dr.async_entries_for_config_entry(dr.async_get(self.hass), self.entry.entry_id)
        return device.id

    @property
    def events(self):
        return [event.data for event in self._events]

    @property
    def event_types(self):
        return [event["type"] for event in self.events]

    async def call_action(self, action, context=None, **data):
        """Call `action` for this dwelling and return its response. Floats are sent as times."""
        times = {
            name: format_local_time(value)
            for name, value in data.items()
            if isinstance(value, float)
        }
        response = await self.hass.services.async_call(
            DOMAIN,
            action,
            {"device_id": self.device_id} | data | times,
            blocking=True,
            context=context,
            return_response=action in ("get_visits", "add_visit", "get_report", "answer_call"),
        )
        await self.block_till_done()
        return response

    async def get_log(self):
        return await self.call_action("get_visits", start=0.0)

    async def get_visits(self):
        return (await self.get_log())["visits"]

    async def set_paused(self, paused=True):
        action = "turn_on" if paused else "turn_off"
        data = {"entity_id": self.get_entity_id("pause")}
        await self.hass.services.async_call("switch", action, data, blocking=True)


async def capture_triggers(hass, template="", **triggers):
    """Return a list that receives the trigger id and the rendered `template` of each run."""
    runs = []
    hass.bus.async_listen("ran", callback(lambda event: runs.append(tuple(event.data.values()))))
    automation = {
        "alias": "Test",
        "mode": "queued",
        "triggers": [config | {"id": key} for key, config in triggers.items()],
        "actions": {"event": "ran", "event_data": {"id": "{{ trigger.id }}", "text": template}},
    }
    await async_setup_component(hass, "automation", {"automation": automation})
    await hass.async_block_till_done()
    assert hass.states.get("automation.test").state == "on"
    return runs
