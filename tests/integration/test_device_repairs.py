"""Repair issues name a misreporting or deleted device, and a restart blames none."""

from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import issue_registry as ir
import pytest

from custom_components.visitor_detection.api.card_data import get_advice_key
from custom_components.visitor_detection.config.validation import convert_form_to_options
from custom_components.visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from custom_components.visitor_detection.engine.preprocessing.preprocessor import Preprocessor

from .harness import KITCHEN, OPTIONS
from .test_repairs import advance_to_next_check, delete_sensor, register_sensor, run_fix_flow

pytestmark = pytest.mark.slow


def get_source_names(hass):
    issues = ir.async_get(hass).issues.values()
    return [issue.translation_placeholders["sensor"] for issue in issues]


@pytest.mark.usefixtures("fake_detector")
@pytest.mark.parametrize(
    ("kind", "field", "entity_id", "state"),
    [
        (FaultKind.JAMMED, "doors", "lock.front", "jammed"),
        (FaultKind.STUCK_AWAY, "person", "person.resident", "not_home"),
        (FaultKind.OVERCOUNTING, "counters", "sensor.people", "2"),
    ],
)
async def test_misreporting_device_is_named_and_can_be_dropped(
    harness, monkeypatch, kind, field, entity_id, state
):
    harness.set_state(entity_id, state, friendly_name="The device")
    await harness.set_up(**{field: [entity_id]})
    monkeypatch.setattr(Preprocessor, "get_faults", lambda _, now: [Fault(kind, entity_id, now)])
    await advance_to_next_check(harness)
    assert get_source_names(harness.hass) == ["The device"]
    monkeypatch.setattr(Preprocessor, "get_faults", lambda *_: [])
    await run_fix_flow(harness, f"source_{kind}", "drop")
    assert harness.entry.options[field] == []


@pytest.mark.usefixtures("fake_detector")
async def test_deleted_sensor_is_named_with_its_room_also_after_reload(harness, hass):
    register_sensor(harness, KITCHEN)
    er.async_get(hass).async_update_entity(KITCHEN, name="Above the sink")
    await harness.set_up(**convert_form_to_options(hass, OPTIONS, {}))
    delete_sensor(harness, KITCHEN)
    await harness.advance_by(minutes=2)
    assert get_source_names(hass) == ["Above the sink (Kitchen)"]
    await hass.config_entries.async_reload(harness.entry.entry_id)
    await advance_to_next_check(harness)
    assert get_source_names(hass) == ["Above the sink (Kitchen)"]


@pytest.mark.usefixtures("fake_detector")
async def test_first_minute_after_restart_does_not_blame_hub(harness):
    def get_advice():
        return get_advice_key(harness.entry.runtime_data.data, False, False)

    await harness.set_up()
    await harness.advance_by(minutes=5)
    await harness.restart(minutes=10)
    assert harness.get_state("status") == "no_data"
    assert (get_advice(), harness.get_attributes("status").get("reason")) == ("starting", None)
    await harness.advance_by(minutes=2)
    assert (harness.get_state("status"), get_advice()) == ("watching", None)
