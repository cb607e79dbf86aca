"""The config flow and the options flow."""

from functools import partial

from homeassistant.data_entry_flow import FlowResultType, InvalidData
from homeassistant.helpers import area_registry as ar
from homeassistant.helpers import entity_registry as er
import pytest
from pytest_homeassistant_custom_component.common import MockUser
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from custom_components.visitor_detection.config.options import read_zone
from custom_components.visitor_detection.const import DOMAIN
from custom_components.visitor_detection.diagnostics import async_get_config_entry_diagnostics
from custom_components.visitor_detection.engine.detectors import Method
from custom_components.visitor_detection.engine.engine import Engine, EngineStatus
from custom_components.visitor_detection.engine.units import DAY
from custom_components.visitor_detection.permissions import async_get_read_permissions
from tools.simulator import Scenario, simulate

from .harness import DOOR, HALL, KITCHEN, LOUNGE, START


def make_room(name, *sensors):
    return {"name": name, "sensors": list(sensors)}


KEEP = {"next_step_id": "keep"}
ROOMS = [make_room("Hall", HALL), make_room("Kitchen", KITCHEN), make_room("Lounge", LOUNGE)]


def add_sensor(hass, name, device_class, area=None, platform="zha", **attributes):
    registry = er.async_get(hass)
    entity = registry.async_get_or_create("binary_sensor", platform, name, suggested_object_id=name)
    if area:
        area_id = ar.async_get(hass).async_get_or_create(area).id
        registry.async_update_entity(entity.entity_id, area_id=area_id)
    attributes |= {"device_class": device_class} if device_class else {}
    hass.states.async_set(entity.entity_id, "off", attributes)
    return entity.entity_id


def get_suggested_values(schema):
    """Return the values with which a form is prefilled."""
    values = {}
    for key, field in schema.schema.items():
        if hasattr(field, "schema"):
            values[str(key)] = get_suggested_values(field.schema)
        elif key.description:
            values[str(key)] = key.description["suggested_value"]
    return values


def get_expanded_sections(form):
    fields = form["data_schema"].schema.items()
    return [
        key for key, field in fields if hasattr(field, "schema") and not field.options["collapsed"]
    ]


async def start_user_flow(hass):
    return await hass.config_entries.flow.async_init(DOMAIN, context={"source": "user"})


async def submit_user_step(hass, **values):
    return await hass.config_entries.flow.async_configure(
        (await start_user_flow(hass))["flow_id"], values
    )


async def submit_options(home, **values):
    """Submit the options form with its prefilled values, overridden by `values`."""
    flows = home.hass.config_entries.options
    form = await flows.async_init(home.entry.entry_id)
    result = await flows.async_configure(
        form["flow_id"], get_suggested_values(form["data_schema"]) | values
    )
    await home.block_till_done()
    return result


def get_room_codes(home):
    return {
        room_options["name"]: room_options["code"] for room_options in home.entry.options["rooms"]
    }


async def test_suggested_values_create_entry(harness, hass):
    bed = [add_sensor(hass, "radar", "presence", "Bed"), add_sensor(hass, "up_pir", None, "Bed")]
    den = add_sensor(hass, "den", "occupancy", "Den")
    entrance = add_sensor(hass, "entrance", "opening", "Den")
    add_sensor(hass, "camera", "motion", "Garden")
    add_sensor(hass, "fridge_door", "door", "Den")
    add_sensor(hass, "study_door", "door", "Den")
    add_sensor(hass, "smoke", "smoke", "Den")
    add_sensor(hass, "all_motion", "motion", "Den", entity_id=bed)
    add_sensor(hass, "phone_motion", "motion", "Den", platform="mobile_app")

    proposal = get_suggested_values((await start_user_flow(hass))["data_schema"])
    assert proposal["rooms"] == [make_room("Bed", *bed), make_room("Den", den)]
    assert proposal["doors"] == [entrance, DOOR]
    result = await submit_user_step(hass, **proposal)
    harness.entry = result["result"]
    await harness.block_till_done()
    assert result["title"] == hass.config.location_name
    assert (result["description"], result["description_placeholders"]) == (
        "learning",
        {"hours": "48"},
    )
    assert harness.get_state("status") == "learning"
    assert harness.get_attributes("status")["hours_left"] > 0

    second = await start_user_flow(hass)
    assert get_suggested_values(second["data_schema"])["rooms"] == []
    assert get_suggested_values(second["data_schema"])["name"] == f"{result['title']} 2"
    assert (
        "Used by another dwelling: den, entrance" in second["description_placeholders"]["remarks"]
    )
    assert (await submit_user_step(hass, **proposal))["reason"] == "already_configured"


@pytest.mark.parametrize(
    ("doors", "expected"),
    [
        ({"a": "Hallway", "b": "Study"}, ["binary_sensor.a"]),
        ({"a": None}, ["binary_sensor.a"]),
        ({"a": "Den", "b": "Study"}, []),
    ],
)
async def test_doors_are_suggested_by_area_or_if_unique(harness, hass, doors, expected):
    hass.states.async_remove(DOOR)
    for name, area in doors.items():
        add_sensor(hass, name, "door", area)
    assert get_suggested_values((await start_user_flow(hass))["data_schema"])["doors"] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "errors"),
    [
        ({}, {"rooms": "too_few_rooms"}),
        ({"rooms": ROOMS[:1]}, {"rooms": "too_few_rooms"}),
        ({"rooms": [*ROOMS, make_room("Den", HALL)]}, {"rooms": "sensor_in_two_rooms"}),
        ({"rooms": [*ROOMS, make_room("hall ", DOOR)]}, {"rooms": "room_twice"}),
        ({"rooms": [*ROOMS, make_room(" ", DOOR)]}, {"rooms": "room_without_name"}),
        ({"rooms": [*ROOMS, {"name": "Den"}]}, {"rooms": "room_without_sensors"}),
        ({"rooms": ROOMS, "doors": [HALL]}, {"doors": "used_twice"}),
        (
            {"rooms": ROOMS, "people": {"person": ["person.a", "person.b"]}},
            {"people": "more_persons_than_residents"},
        ),
        (
            {"rooms": ROOMS, "people": {"person": ["person.a"], "guests": ["person.a"]}},
            {"people": "resident_and_guest"},
        ),
        (
            {"rooms": ROOMS, "people": {"person": ["person.untracked"]}},
            {"people": "person_without_tracker"},
        ),
        ({"rooms": ROOMS * 17}, {"rooms": "too_many_rooms"}),
        (
            {"rooms": [make_room("Den", *(f"binary_sensor.s{n}" for n in range(501)))]},
            {"rooms": "too_many_entities"},
        ),
        (
            {"rooms": ROOMS, "doors": [f"binary_sensor.s{n}" for n in range(51)]},
            {"doors": "too_many_entities"},
        ),
    ],
)
async def test_validation_errors_are_shown_on_field(harness, hass, values, errors):
    harness.set_state("person.untracked", "unknown", device_trackers=[])
    result = await submit_user_step(hass, **values)
    assert result["errors"] == errors
    result = await hass.config_entries.flow.async_configure(result["flow_id"], {"rooms": ROOMS})
    assert result["type"] is FlowResultType.CREATE_ENTRY
    harness.entry = result["result"]
    await harness.block_till_done()


async def test_own_entities_are_rejected(home, hass):
    own_entity = er.async_get(hass).async_get(home.get_entity_id("visitor_present"))
    with pytest.raises(InvalidData):
        await submit_options(home, doors=[own_entity.entity_id])
    assert (await submit_options(home, doors=[own_entity.id]))["errors"] == {"doors": "own_entity"}


@pytest.mark.slow
async def test_room_codes_are_kept_and_never_reused(home):
    await home.call_action("add_visit", start=home.now - 3600, end=home.now - 600)
    await submit_options(
        home, rooms=[make_room("Den", "binary_sensor.new"), make_room("Galley", KITCHEN), ROOMS[0]]
    )
    assert get_room_codes(home) == {"Hall": 1, "Galley": 3, "Den": 7}
    await submit_options(
        home, rooms=[make_room("Hall", "binary_sensor.other"), make_room("Cook", KITCHEN, HALL)]
    )
    assert get_room_codes(home) == {"Hall": 1, "Cook": 3}
    await submit_options(
        home, rooms=[make_room("Hall", HALL), make_room("Cook", KITCHEN), make_room("Den", LOUNGE)]
    )
    assert get_room_codes(home) == {"Hall": 1, "Cook": 3, "Den": 9}
    assert len(await home.get_visits()) == 1


async def test_options_are_applied_and_can_be_cleared(home, hass):
    await submit_options(
        home,
        sensitivity="eager",
        detection={"method": "entropy", "measure": "shen"},
        expected={"plans": ["calendar.care"], "grace": 5},
        residents=2,
        people={"person": ["person.resident"], "guests": ["tag.carer"]},
        devices={"ignore": ["vacuum.robot"], "doorbells": ["event.bell"], "counters": ["sensor.n"]},
    )
    await submit_options(home)
    engine = home.entry.runtime_data.manager.engine
    assert (engine.settings.method, engine.settings.sensitivity) == (Method.SHEN, "eager")
    assert engine.layout.persons + engine.layout.ignore_sources == (
        "person.resident",
        "vacuum.robot",
    )
    assert (engine.layout.doorbells, engine.layout.counters) == (("event.bell",), ("sensor.n",))
    assert repr(engine.layout.resident_count) == "2"
    assert home.get_attributes("threshold")["measure"] == "shen"
    calendar_harness = home.get_entity_id("care_week")

    await submit_options(home, doors=[], expected={}, people={}, devices={})
    layout = home.entry.runtime_data.manager.engine.layout
    assert layout.sources == layout.sensors
    assert hass.states.get(calendar_harness) is None


async def test_error_in_section_is_shown_on_section(home):
    home.set_state(HALL, "off", friendly_name="Hall motion")
    result = await submit_options(home, devices={"ignore": [HALL]})
    assert result["errors"] == {"devices": "used_twice"}
    assert result["description_placeholders"] == {"culprit": "Hall motion"}
    assert get_expanded_sections(result) == ["devices"]
    assert get_suggested_values(result["data_schema"])["devices"] == {"ignore": [HALL]}


@pytest.mark.slow
async def test_zone_follows_rename_and_can_be_cleared(home, hass, entity_registry):
    zone = entity_registry.async_get_or_create("zone", "zone", "annex")
    await submit_options(home, people={"zone": zone.entity_id})
    entity_registry.async_update_entity(zone.entity_id, new_entity_id="zone.cottage")
    await submit_options(home)
    assert read_zone(hass, home.entry.options) == "zone.cottage"
    await submit_options(home, people={})
    assert read_zone(hass, home.entry.options) == "zone.home"


async def test_release_1_single_person_is_kept(harness):
    await harness.set_up(person="person.resident")
    assert harness.entry.runtime_data.manager.layout.persons == ("person.resident",)
    await submit_options(harness)
    layout = harness.entry.runtime_data.manager.layout
    assert (layout.persons, layout.resident_count) == (("person.resident",), 1)


async def test_resident_tracker_is_rejected_as_guest(home):
    home.set_state("person.a", "home", device_trackers=["device_tracker.a"])
    result = await submit_options(
        home, people={"person": ["person.a"], "guests": ["device_tracker.a"]}
    )
    assert result["errors"] == {"people": "resident_and_guest"}


@pytest.mark.slow
async def test_device_names_require_access_to_all_past_sources(home, hass):
    def get_permissions(*entity_ids):
        user = MockUser()
        user.mock_policy({"entities": {"entity_ids": dict.fromkeys(entity_ids, True)}})
        return async_get_read_permissions(hass, user, home.entry)

    devices = {"doorbells": ["event.bell"], "counters": ["sensor.n"]}
    await submit_options(
        home, doors=["lock.front"], people={"guests": ["tag.anna"]}, devices=devices
    )
    permissions = get_permissions("tag.anna", "event.bell")
    assert (
        permissions.device_names,
        permissions.doors,
        permissions.doorbells,
        permissions.counters,
    ) == (
        False,
        False,
        True,
        False,
    )
    await submit_options(home, people={})
    assert not get_permissions("lock.front").device_names
    assert get_permissions("lock.front", "tag.anna").device_names


@pytest.mark.slow
async def test_diagnostics_list_guests_without_names(home, hass):
    home.set_state("person.anna", "home", friendly_name="Anna")
    await submit_options(home, people={"guests": ["person.anna"]})
    diagnostics = await async_get_config_entry_diagnostics(hass, home.entry)
    assert [(guest["domain"], guest["exists"]) for guest in diagnostics["guests"]] == [
        ("person", True)
    ]
    assert "anna" not in str(diagnostics).lower()


async def test_suggested_devices_expand_their_section(harness, hass):
    assert get_expanded_sections(await start_user_flow(hass)) == []
    harness.set_state("vacuum.robot", "docked")
    harness.set_state("event.bell", "unknown", device_class="doorbell")
    form = await start_user_flow(hass)
    assert get_expanded_sections(form) == ["devices"]
    result = await submit_user_step(
        hass, **get_suggested_values(form["data_schema"]) | {"rooms": ROOMS}
    )
    harness.entry = result["result"]
    layout = harness.entry.runtime_data.manager.layout
    assert (layout.ignore_sources, layout.doorbells) == (("vacuum.robot",), ("event.bell",))


async def test_remarks_explain_empty_suggestions_and_escape_names(harness, hass):
    hass.states.async_remove(DOOR)
    add_sensor(hass, "a", "motion", friendly_name="[a](b) <i>")
    for number in range(8):
        add_sensor(hass, f"cam{number}", "motion", "Garden")
    remarks = (await start_user_flow(hass))["description_placeholders"]["remarks"]
    assert "Fewer than two" in remarks
    assert "No entrance" in remarks
    assert r"In no area: \[a\]\(b\) \<i\>" in remarks
    assert "cam5 (+2)" in remarks


@pytest.mark.slow
async def test_recorder_history_identifies_entrance_and_is_backfilled(recorder, harness, hass):
    home = simulate(Scenario(seed=5, days=4, start=START.timestamp(), sensors="very-slow"))
    hass.states.async_remove(DOOR)
    for name, sensors in home.rooms.items():
        for sensor in sensors:
            add_sensor(hass, sensor.split(".")[1], None, name)
    door, _ = (add_sensor(hass, name, None) for name in ("door_1", "door_2"))
    changes = [(time, door if key in home.doors else key, on) for time, key, on in home.changes]
    await harness.replay_changes(changes, step=DAY)
    await async_wait_recording_done(hass)

    proposal = get_suggested_values((await start_user_flow(hass))["data_schema"])
    assert proposal["doors"] == [door]
    result = await submit_user_step(hass, **proposal)
    harness.entry = result["result"]
    assert result["description"] == "learnt"
    visits = str(len(await harness.get_visits()))
    assert result["description_placeholders"] == {"days": "4", "visits": visits}


async def test_final_step_reports_extra_residents(harness, hass, monkeypatch):
    monkeypatch.setattr(Engine, "status", EngineStatus.EXTRA_RESIDENTS)
    result = await submit_user_step(hass, rooms=ROOMS, doors=[DOOR])
    harness.entry = result["result"]
    assert result["description"] == "crowded"


@pytest.mark.slow
async def test_shared_sensor_requires_confirmation(home, hass):
    home.set_state(HALL, "off", friendly_name="Hall motion")
    values = {"rooms": [ROOMS[0], make_room("Den", "binary_sensor.den")]}
    result = await submit_user_step(hass, **values)
    assert result["description_placeholders"] == {"names": "Hall motion", "dwelling": "Flat"}
    result = await hass.config_entries.flow.async_configure(result["flow_id"], KEEP)
    assert result["title"] == f"{hass.config.location_name} 2"
    assert (await submit_options(home))["type"] is FlowResultType.CREATE_ENTRY
    await hass.config_entries.async_unload(result["result"].entry_id)


async def test_svm_method_requires_confirmation(home, hass):
    result = await submit_options(home, detection={"method": "svm"})
    assert result["step_id"] == "svm"
    configure = partial(hass.config_entries.options.async_configure, result["flow_id"])
    form = await configure({"next_step_id": "back"})
    assert "method" not in home.entry.options
    assert (await configure(get_suggested_values(form["data_schema"])))["step_id"] == "svm"
    await configure(KEEP)
    await home.block_till_done()
    assert home.entry.options["method"] == "svm"
    assert (await submit_options(home))["type"] is FlowResultType.CREATE_ENTRY


@pytest.mark.slow
async def test_changing_resident_count_clears_confirmation(harness):
    await harness.set_up(residents_confirmed=True)
    await submit_options(harness)
    assert harness.entry.runtime_data.manager.engine.settings.residents_confirmed
    await submit_options(harness, residents=2)
    assert not harness.entry.runtime_data.manager.engine.settings.residents_confirmed
