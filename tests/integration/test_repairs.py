"""Repair issues are created for their cause, fixed by their flow, and deleted afterwards."""

from homeassistant.config_entries import ConfigEntryDisabler
from homeassistant.data_entry_flow import InvalidData
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers import issue_registry as ir
from homeassistant.setup import async_setup_component
import pytest

from custom_components.visitor_detection.config.validation import (
    convert_form_to_options,
    convert_options_to_form,
)
from custom_components.visitor_detection.const import DOMAIN
from custom_components.visitor_detection.engine.preprocessing.faults import Fault, FaultKind
from custom_components.visitor_detection.engine.preprocessing.preprocessor import Preprocessor
from custom_components.visitor_detection.engine.units import DAY, HOUR
from custom_components.visitor_detection.runtime.issues import async_delete_issues

from .harness import DOOR, HALL, KITCHEN, LOUNGE, OPTIONS, SENSORS
from .test_sensor_faults import run_recording, simulate_resident_alone
from .test_translations import TRANSLATIONS

NEW_SENSOR = "binary_sensor.new"


def register_sensor(harness, entity_id, area=None, kind="motion", **attributes):
    hass = harness.hass
    name = entity_id.split(".")[1]
    registry = er.async_get(hass)
    hass.states.async_remove(entity_id)
    registry.async_get_or_create("binary_sensor", "zha", name, suggested_object_id=name)
    if area:
        area_id = ar.async_get(hass).async_get_or_create(area).id
        registry.async_update_entity(entity_id, area_id=area_id)
    harness.set_state(entity_id, "off", device_class=kind, **attributes)


def delete_sensor(harness, entity_id):
    er.async_get(harness.hass).async_remove(entity_id)
    harness.hass.states.async_remove(entity_id)


def get_issue_kinds(harness):
    return sorted(issue.translation_key for issue in ir.async_get(harness.hass).issues.values())


def get_room_sensors(harness):
    form = convert_options_to_form(harness.hass, harness.entry.options)
    return {room["name"]: room["sensors"] for room in form["rooms"]}


async def advance_to_next_check(harness):
    await harness.advance_by(minutes=61, step=HOUR / 2)


async def run_fix_flow(harness, kind, *user_inputs):
    """Run the fix flow of the issue of this `kind`, and assert that each step is translated.

    Each of `user_inputs` is a menu option, form data, or a coroutine function to await.
    """
    hass = harness.hass
    await async_setup_component(hass, "repairs", {})
    flows = hass.data["repairs"]["flow_manager"]
    texts = TRANSLATIONS["issues"][kind]["fix_flow"]
    issue = next(i for i in ir.async_get(hass).issues.values() if i.translation_key == kind)
    TRANSLATIONS["issues"][kind]["title"].format(**issue.translation_placeholders)
    result = await flows.async_init(DOMAIN, context={"issue_id": issue.issue_id})
    for user_input in user_inputs:
        step = texts["step"][result["step_id"]]
        step["description"].format(**result["description_placeholders"])
        if callable(user_input):
            await user_input()
        elif isinstance(user_input, str):
            assert user_input in step["menu_options"]
            result = await flows.async_configure(result["flow_id"], {"next_step_id": user_input})
        else:
            assert set(result["data_schema"].schema) <= step["data"].keys()
            result = await flows.async_configure(result["flow_id"], user_input)
    assert result["type"] != "abort" or result["reason"] in texts["abort"]
    await harness.block_till_done()
    return result


@pytest.fixture
async def home(harness, fake_detector):
    """A dwelling with registered sensors, each in an area whose name differs from its room's."""
    for entity_id in SENSORS:
        register_sensor(harness, entity_id, f"Area {SENSORS.index(entity_id)}")
    register_sensor(harness, DOOR, "Area 0", "door")
    await harness.set_up(**convert_form_to_options(harness.hass, OPTIONS, {}))
    await harness.advance_by(minutes=2)
    return harness


@pytest.fixture
def faults(monkeypatch):
    injected_faults = []
    monkeypatch.setattr(Preprocessor, "get_faults", lambda *_: list(injected_faults))
    return injected_faults


def get_source_key(home, entity_id):
    return er.async_get(home.hass).async_get(entity_id).id


@pytest.mark.parametrize("kind", ["silent", "chatters"])
async def test_faulty_sensor_is_replaced(home, faults, kind):
    await home.call_action("add_visit", start=home.now - 90, end=home.now - 20)
    register_sensor(home, NEW_SENSOR)
    await home.advance_by(days=1, step=DAY)
    faults.append(Fault(FaultKind(kind), get_source_key(home, KITCHEN), home.now))
    await advance_to_next_check(home)
    with pytest.raises(InvalidData):
        await run_fix_flow(home, f"source_{kind}", "replace", {"entity_id": HALL})
    faults.clear()
    await run_fix_flow(home, f"source_{kind}", "replace", {"entity_id": NEW_SENSOR})
    await advance_to_next_check(home)
    assert (get_room_sensors(home)["Kitchen"], get_issue_kinds(home)) == ([NEW_SENSOR], [])
    assert [room["code"] for room in home.entry.options["rooms"]] == [1, 3, 5]
    assert len(await home.get_visits()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("alike", [True, False])
async def test_equivalent_replacement_inherits_classifier_state(harness, alike):
    recording = simulate_resident_alone(days=2.5)
    old_sensor = recording.rooms["kitchen"][0]
    await run_recording(harness, recording)
    harness.hass.states.async_remove(old_sensor)
    harness.set_state(NEW_SENSOR, "off")
    await advance_to_next_check(harness)
    await run_fix_flow(
        harness, "source_deleted", "replace", {"entity_id": NEW_SENSOR, "alike": alike}
    )
    await harness.advance_by(minutes=4)
    model = harness.entry.runtime_data.manager.engine.serialize_model()
    assert (NEW_SENSOR in model["detector"]["trainer"]["classifier"]["sensors"]) is alike
    assert not any(model["preprocessor"]["sources"][NEW_SENSOR]["durations"])
    assert (harness.get_state("status"), get_issue_kinds(harness)) == ("watching", [])


async def test_sensor_can_be_dropped_while_two_rooms_remain(home):
    delete_sensor(home, KITCHEN)
    await home.advance_by(minutes=2)
    await run_fix_flow(home, "source_deleted", "drop")
    assert (get_room_sensors(home), get_issue_kinds(home)) == (
        {"Hall": [HALL], "Lounge": [LOUNGE]},
        [],
    )
    delete_sensor(home, HALL)
    await home.advance_by(minutes=2)
    assert (await run_fix_flow(home, "source_deleted"))["menu_options"] == ["replace", "ignore"]


async def test_dropped_door_is_not_suggested_again(home, faults):
    faults.append(Fault(FaultKind.FALSE_OPENINGS, get_source_key(home, DOOR), home.now))
    await advance_to_next_check(home)
    faults.clear()
    await run_fix_flow(home, "source_false_openings", "drop")
    await advance_to_next_check(home)
    assert (home.entry.options["doors"], get_issue_kinds(home)) == ([], [])


async def test_new_sensor_in_room_is_suggested_as_replacement(home):
    delete_sensor(home, KITCHEN)
    register_sensor(home, NEW_SENSOR, "Kitchen")
    await advance_to_next_check(home)
    form = await run_fix_flow(home, "source_deleted", "replace")
    assert next(iter(form["data_schema"].schema)).description == {"suggested_value": NEW_SENSOR}


async def test_new_sensors_have_issues_until_added(home):
    back_door = "binary_sensor.back_door"
    register_sensor(home, NEW_SENSOR, "Area 1", friendly_name="[Tap](x)\n# www.x")
    register_sensor(home, back_door, "Area 1", "door")
    register_sensor(home, "binary_sensor.shed", "Shed")
    register_sensor(home, "binary_sensor.leak", "Area 1", "moisture")
    await advance_to_next_check(home)
    assert get_issue_kinds(home) == ["new_door", "new_sensor"]
    escaped_name = (await run_fix_flow(home, "new_sensor"))["description_placeholders"]["sensor"]
    assert escaped_name == r"\[Tap\]\(x\) \# www\.x"
    await run_fix_flow(home, "new_sensor", "add")
    await advance_to_next_check(home)
    assert (get_room_sensors(home)["Kitchen"], get_issue_kinds(home)) == (
        [KITCHEN, NEW_SENSOR],
        ["new_door"],
    )
    await run_fix_flow(home, "new_door", "add")
    assert convert_options_to_form(home.hass, home.entry.options)["doors"] == [DOOR, back_door]


async def test_sensor_omitted_at_setup_has_no_issue(harness, fake_detector):
    register_sensor(harness, NEW_SENSOR, "Kitchen")
    await harness.advance_by(minutes=1)
    await harness.set_up()
    await advance_to_next_check(harness)
    assert get_issue_kinds(harness) == []


async def test_dismissal_persists_across_restart(home, issue_registry):
    register_sensor(home, NEW_SENSOR, "Kitchen")
    home.set_state(HALL, "unavailable")
    await home.advance_by(hours=14, step=HOUR)
    assert get_issue_kinds(home) == ["new_sensor", "source_unavailable"]
    for kind in get_issue_kinds(home):
        assert (await run_fix_flow(home, kind, "ignore"))["reason"] == "ignored"
    home.hass.states.async_remove(HALL)
    home.set_state(HALL, "unavailable")
    await home.restart(minutes=5)
    await advance_to_next_check(home)
    assert [bool(issue.dismissed_version) for issue in issue_registry.issues.values()] == [True] * 2


async def test_flow_for_resolved_issue_changes_nothing(home):
    async def restore_sensor():
        home.set_state(HALL, "off")
        await advance_to_next_check(home)

    home.set_state(HALL, "unavailable")
    await home.advance_by(hours=14, step=HOUR)
    result = await run_fix_flow(home, "source_unavailable", restore_sensor, "drop")
    assert (result["reason"], get_room_sensors(home)["Hall"]) == ("outdated", [HALL])


async def test_total_outage_creates_one_issue(home):
    for entity_id in (*SENSORS, DOOR):
        home.set_state(entity_id, "unavailable")
    await home.advance_by(hours=2, step=HOUR)
    assert (get_issue_kinds(home), home.get_attributes("status")["reason"]) == ([], "sensors")
    await home.advance_by(days=4, step=12 * HOUR)
    assert get_issue_kinds(home) == ["source_down"]
    for entity_id in (*SENSORS, DOOR):
        home.set_state(entity_id, "off")
    await home.advance_by(minutes=3)
    assert (get_issue_kinds(home), home.get_attributes("status").get("reason")) == ([], None)


async def test_newly_registered_sensor_is_not_reported_silent(home, faults):
    await home.advance_by(days=2, step=DAY)
    faults.append(Fault(FaultKind.SILENT, get_source_key(home, KITCHEN), home.now - 2 * DAY))
    await advance_to_next_check(home)
    assert get_issue_kinds(home) == ["source_silent"]
    delete_sensor(home, KITCHEN)
    er.async_get(home.hass).async_get_or_create(
        "binary_sensor", "zha", "its successor", suggested_object_id="kitchen"
    )
    home.set_state(KITCHEN, "off")
    await home.advance_by(minutes=2)
    assert get_issue_kinds(home) == []


@pytest.mark.slow
async def test_sensor_without_history_is_not_reported_silent(harness):
    recording = simulate_resident_alone(days=4.5)
    recording.rooms["kitchen"].append(NEW_SENSOR)
    registered_at = recording.changes[-1][0] - 3 * HOUR
    harness.set_state(NEW_SENSOR, "unknown")
    await run_recording(
        harness, recording, [*recording.changes, (registered_at, NEW_SENSOR, False)]
    )
    await advance_to_next_check(harness)
    assert get_issue_kinds(harness) == []


async def test_svm_without_labels_offers_automatic_method(harness):
    await harness.set_up(method="svm")
    await harness.advance_by(minutes=2)
    assert (get_issue_kinds(harness), harness.get_attributes("status")["reason"]) == (
        ["needs_diary"],
        "diary",
    )
    await run_fix_flow(harness, "needs_diary", "automatic")
    await harness.advance_by(minutes=2)
    assert (get_issue_kinds(harness), harness.get_attributes("status")["reason"]) == ([], "history")


@pytest.mark.parametrize(("count", "confirmed"), [(1, True), (2, False)])
async def test_crowded_issue_sets_resident_count(home, faults, count, confirmed):
    faults.append(Fault(FaultKind.CROWDED, None, home.now))
    await advance_to_next_check(home)
    faults.clear()
    await run_fix_flow(home, "crowded", {"residents": float(count)})
    assert repr(home.entry.options["residents"]) == str(count)
    assert home.entry.runtime_data.manager.engine.settings.residents_confirmed is confirmed


@pytest.mark.parametrize("kind", ["source_deleted", "store_damaged"])
async def test_issues_are_deleted_when_entry_is_disabled(home, hass, hass_storage, kind):
    if kind == "source_deleted":
        delete_sensor(home, KITCHEN)
        await home.advance_by(minutes=2)
    else:
        await home.unload_entry()
        hass_storage[f"{DOMAIN}.{home.entry.entry_id}.log"]["data"] = []
        await home.load_entry()
    assert get_issue_kinds(home) == [kind]
    await hass.config_entries.async_set_disabled_by(home.entry.entry_id, ConfigEntryDisabler.USER)
    assert get_issue_kinds(home) == []


async def test_every_status_reason_is_translated(home, entity_registry):
    await home.set_paused()
    reasons = TRANSLATIONS["entity"]["sensor"]["status"]["state_attributes"]["reason"]["state"]
    assert home.get_attributes("status")["reason"] == "paused"
    assert {"paused", "ignoring", "crowded", "history", "diary", "sensors", "silence"} == {*reasons}
    assert entity_registry.async_get(home.get_entity_id("status")).entity_category is None


async def test_replacement_completes_if_issue_is_deleted_during_unload(home):
    register_sensor(home, NEW_SENSOR, "Shed")
    delete_sensor(home, KITCHEN)
    await advance_to_next_check(home)
    home.entry.async_on_unload(lambda: async_delete_issues(home.hass, home.entry))
    await run_fix_flow(home, "source_deleted", "replace", {"entity_id": NEW_SENSOR})
    assert (home.is_loaded, get_room_sensors(home)["Kitchen"]) == (True, [NEW_SENSOR])
