"""Fixtures and helpers for the blueprint tests."""

from dataclasses import replace
import json
from pathlib import Path
import shutil

from homeassistant.components import persistent_notification
from homeassistant.components.notify.const import NOTIFY_SERVICE_SCHEMA
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry as dr
from homeassistant.setup import async_setup_component
from homeassistant.util import slugify
import pytest
from pytest_homeassistant_custom_component.common import MockConfigEntry

from custom_components.visitor_detection.engine.detectors.base import VisitCandidate
from custom_components.visitor_detection.engine.units import HOUR
from tests.integration.harness import DOOR, SENSORS, get_timestamp

BLUEPRINTS = Path(__file__).parents[2] / "custom_components/visitor_detection/blueprints"
MAX_APPLE_TAG_BYTES = 64


class Phone:
    """A fake companion app: a device and a notify action, named as `mobile_app` names them."""

    def __init__(self, hass, name, manufacturer="Apple"):
        entry = MockConfigEntry(domain="mobile_app")
        entry.add_to_hass(hass)
        registry = dr.async_get(hass)
        self.id = registry.async_get_or_create(
            config_entry_id=entry.entry_id,
            identifiers={("mobile_app", name)},
            name=name,
            manufacturer=manufacturer,
        ).id
        registry.async_update_device(self.id, name_by_user="Renamed")
        self.pushes = []
        self.reachable = True
        self._hass = hass
        self._action = slugify(f"mobile_app_{name}")
        hass.services.async_register(
            "notify", self._action, self._record_notification, NOTIFY_SERVICE_SCHEMA
        )

    async def _record_notification(self, call):
        if not self.reachable:
            raise HomeAssistantError("Not connected to local push")
        assert len(call.data["data"]["tag"].encode()) <= MAX_APPLE_TAG_BYTES
        self.pushes.append(json.loads(json.dumps(call.data)))

    @property
    def messages(self):
        return [push["message"] for push in self.pushes]

    @property
    def visible_messages(self):
        """The messages on the screen. A push replaces the previous one with the same tag."""
        return list({push["data"]["tag"]: push["message"] for push in self.pushes}.values())

    @property
    def sound_flags(self):
        """Whether each push made a sound."""
        return ["push" not in push["data"] for push in self.pushes]

    @property
    def button_titles(self):
        return [button["title"] for button in self.pushes[-1]["data"]["actions"]]

    @property
    def url(self):
        data = self.pushes[-1]["data"]
        assert data["url"] == data["clickAction"]
        return data["url"]

    async def press_button(self, title, notification=-1):
        buttons = self.pushes[notification]["data"]["actions"]
        (action,) = (button["action"] for button in buttons if button["title"] == title)
        self._hass.bus.async_fire("mobile_app_notification_action", {"action": action})
        await self._hass.async_block_till_done(wait_background_tasks=True)

    def remove_action(self):
        self._hass.services.async_remove("notify", self._action)

    def delete(self):
        self.remove_action()
        dr.async_get(self._hass).async_remove_device(self.id)


def get_persistent_notifications(hass):
    return list(hass.data.get(persistent_notification.DOMAIN, {}).values())


async def simulate_activity_until(home, time, step=HOUR):
    """Advance to `time` with regular motion, because long inactivity counts as missing data."""
    while home.now < time:
        home.pulse_sensors(SENSORS[int(home.now // step) % len(SENSORS)])
        await home.advance_to(min(time, home.now + step), step=step)


async def advance_past_notification_time(home, day):
    """Advance past 18:00 on `day`, stopping at 17:59 so that the engine is up to date by then."""
    await simulate_activity_until(home, get_timestamp("17:59", day))
    await simulate_activity_until(home, get_timestamp("19:00", day))


async def start_visit(home, detector, start, day=0):
    """Report an ongoing visit that began at `start`, five minutes after that time."""
    await simulate_activity_until(home, get_timestamp(start, day) + 300)
    detector.candidates += (
        VisitCandidate(get_timestamp(start, day), None, door_confirmed=True, confidence=0.9),
    )
    await home.advance_by(minutes=2)


async def end_visit(home, detector, end, day=0, **details):
    """Report that the last visit ended at `end`."""
    await simulate_activity_until(home, get_timestamp(end, day))
    *earlier, last = detector.candidates
    detector.candidates = (*earlier, replace(last, end=get_timestamp(end, day), **details))
    await home.advance_by(minutes=2)


@pytest.fixture
def plan_title():
    return "Care"


@pytest.fixture
async def planned_home(harness, fake_detector, hass, plan_title):
    """A dwelling with a planned visit from 09:00 to 09:45 on weekdays and 15 minutes of grace."""
    days = {
        key: [{"from": "09:00", "to": "09:45"}]
        for key in ("monday", "tuesday", "wednesday", "thursday", "friday")
    }
    await async_setup_component(
        hass, "schedule", {"schedule": {"care": {"name": plan_title} | days}}
    )
    await harness.set_up(plans=["schedule.care"], grace=15)
    await harness.advance_by(minutes=2)
    harness.pulse_sensors(DOOR)  # `not_seen` requires a door that has reported an opening.
    yield harness
    await hass.data["entity_components"]["schedule"].async_remove_entity("schedule.care")


@pytest.fixture
def phone(harness, hass):
    return Phone(hass, "Zoë's Phone")


@pytest.fixture
def tablet(harness, hass):
    return Phone(hass, "Tablet", "Google")


@pytest.fixture
def expected_errors():
    """Texts that the automation must log. Any other warning or error fails the test."""
    return []


@pytest.fixture
async def use_blueprint(harness, hass, tmp_path, caplog, expected_errors):
    """Create an automation from a blueprint, or one automation for each phone in `per_phone`."""
    shutil.copytree(BLUEPRINTS, tmp_path / "blueprints")
    hass.config.config_dir = str(tmp_path)
    for domain in ("homeassistant", "persistent_notification"):
        await async_setup_component(hass, domain, {})

    async def use_blueprint(name, per_phone=(), **inputs):
        path = f"visitor_detection/{name}.yaml"
        configs = [
            {"alias": "Test", "use_blueprint": {"path": path, "input": inputs | phone_inputs}}
            for phone_inputs in [{"phones": [phone.id]} for phone in per_phone] or [{}]
        ]
        await async_setup_component(hass, "automation", {"automation": configs})
        assert [state.state for state in hass.states.async_all("automation")] == ["on"] * len(
            configs
        )

    yield use_blueprint
    if hass.states.get("automation.test"):
        await hass.services.async_call(
            "automation", "turn_off", {"entity_id": "all"}, blocking=True
        )
    logged = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.levelname in ("WARNING", "ERROR")
        and any(name in record.name for name in ("automation", "template", "visitor_detection"))
    ]
    assert [line for line in logged if not any(text in line for text in expected_errors)] == []
    assert [text for text in expected_errors if text not in "".join(logged)] == []
