"""Automation triggers and conditions."""

from dataclasses import replace

from homeassistant.helpers import condition, trigger
from homeassistant.setup import async_setup_component
import pytest
from pytest_homeassistant_custom_component.common import async_capture_events
import yaml

from custom_components.visitor_detection.condition import CONDITIONS
from custom_components.visitor_detection.engine.detectors.base import Occupancy, TrainingStatus
from custom_components.visitor_detection.engine.units import DAY, HOUR
from custom_components.visitor_detection.trigger import OUTCOMES, TRIGGERS
from tools.simulator import Scenario, simulate

from .harness import (
    DOOR,
    SENSORS,
    START,
    build_options,
    capture_triggers,
    format_local_time,
    get_timestamp,
)
from .test_translations import ICONS, INTEGRATION_DIRECTORY, TRANSLATIONS


def make_trigger(name, target=None, **options):
    config = {"trigger": f"visitor_detection.{name}", "options": options}
    return config if target is None else config | {"target": target}


async def check_condition(hass, name, **target):
    config = {"condition": f"visitor_detection.{name}", "target": target}
    config = await condition.async_validate_condition_config(hass, config)
    return (await condition.async_from_config(hass, config)).async_check()


async def test_visit_triggers_fire_once_across_restarts(home, fake_detector, hass):
    runs = await capture_triggers(
        hass,
        "{{ trigger.event.data.start }}",
        started=make_trigger("visit_started"),
        ended=make_trigger("visit_ended", {"device_id": home.device_id}),
        retracted=make_trigger(
            "visit_retracted", {"entity_id": home.get_entity_id("visitor_present")}
        ),
        elsewhere=make_trigger("visit_started", {"device_id": "deleted"}),
    )
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=2)
    await home.restart(seconds=1)
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:04")))
    await home.advance_by(minutes=3)
    await home.restart(seconds=1)
    await home.call_action("reject_visit", visit_id=home.events[0]["visit_id"])
    assert runs == [
        (key, format_local_time(get_timestamp("08:01")))
        for key in ("started", "ended", "retracted")
    ]


async def test_area_target_resolves_to_dwelling(home, hass, area_registry, device_registry):
    area = area_registry.async_create("Annexe")
    runs = await capture_triggers(hass, started=make_trigger("visit_started", {"area_id": area.id}))
    device_registry.async_update_device(home.device_id, area_id=area.id)
    await home.call_action("someone_is_here")
    assert len(runs) == 1


async def test_only_unplanned_skips_planned_visits(calendar_harness, hass):
    runs = await capture_triggers(
        hass,
        "{{ trigger.event.data.start }}",
        started=make_trigger("visit_started", only_unplanned=True),
        ended=make_trigger("visit_ended", only_unplanned=True),
        outcome=make_trigger("planned_visit_outcome"),
    )
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.detect_visit("11:00", "11:20")
    await calendar_harness.advance_to("11:30")
    nine = format_local_time(get_timestamp("09:00"))
    eleven = format_local_time(get_timestamp("11:00"))
    assert runs == [("outcome", nine), ("started", eleven), ("ended", eleven)]


async def test_outcome_trigger_filters_outcomes(calendar_harness, hass):
    runs = await capture_triggers(
        hass,
        "{{ trigger.event.data.outcome }}",
        overdue=make_trigger("planned_visit_overdue"),
        missed=make_trigger("planned_visit_outcome", outcomes="not_seen"),
        kept=make_trigger("planned_visit_outcome", outcomes=["seen", "late"]),
        kept_at_first=make_trigger("planned_visit_outcome", outcomes="seen", changes=False),
    )
    await calendar_harness.advance_to("10:30")
    await calendar_harness.override("did_not_come")
    await calendar_harness.override("came")
    assert runs == [("overdue", "pending"), ("missed", "not_seen"), ("kept", "seen")]


async def test_unknown_outcome_is_rejected(home, hass):
    config = {"platform": "visitor_detection.planned_visit_outcome", "options": {"outcomes": "x"}}
    with pytest.raises(Exception, match="outcomes"):
        await trigger.async_validate_trigger_config(hass, [config])


async def test_home_emptied_fires_only_on_departure(home, fake_detector, hass):
    runs = await capture_triggers(
        hass, "{{ trigger.device_id }}", emptied=make_trigger("home_emptied")
    )
    step = fake_detector.process_frame
    home.pulse_sensors(DOOR)
    fake_detector.process_frame = lambda minute: replace(step(minute), occupancy=Occupancy.EMPTY)
    await home.advance_by(minutes=9)
    assert not await check_condition(hass, "resident_alone")
    await home.restart(minutes=10)
    await home.advance_by(minutes=3)
    await home.set_paused()
    await home.set_paused(False)
    await home.advance_by(minutes=3)
    assert home.get_state("occupancy") == "empty"
    assert runs == [("emptied", home.device_id)]


async def test_conditions_follow_visit(home, fake_detector, hass):
    async def check_both(**target):
        return [
            await check_condition(hass, name, **target)
            for name in ("resident_alone", "visitor_present")
        ]

    assert await check_both() == await check_both(device_id=home.device_id) == [True, False]
    assert await check_both(device_id="deleted") == [False, False]
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=1)
    assert await check_both(entity_id=home.get_entity_id("visitor_present")) == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["outage", "pause", "learning", "unloaded", "failure"])
async def test_conditions_are_false_without_data(home, fake_detector, hass, cause):
    match cause:
        case "outage":
            for sensor in (*SENSORS, DOOR):
                home.set_state(sensor, "unavailable")
        case "pause":
            await home.set_paused()
        case "learning":
            fake_detector.training_status = TrainingStatus("history", HOUR)
        case "unloaded":
            await home.unload_entry()
        case "failure":
            fake_detector.process_frame = None
    await home.advance_by(minutes=5)
    assert not await check_condition(hass, "resident_alone")
    assert not await check_condition(hass, "visitor_present")


async def test_reload_or_failure_repeats_no_event(home, fake_detector, hass):
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:02")))
    await home.advance_by(minutes=1)
    changes = async_capture_events(hass, "state_changed")
    step = fake_detector.process_frame
    fake_detector.process_frame = None
    await home.advance_by(minutes=1)
    fake_detector.process_frame = step
    await home.advance_by(minutes=1)
    await home.restart(seconds=1)
    states = [
        event.data["new_state"]
        for event in changes
        if event.data["entity_id"] == home.get_entity_id("visit")
    ]
    assert [state.state for state in states] == ["unavailable", "unknown"]


async def test_core_restart_restores_last_event(home, fake_detector, hass):
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:02")))
    await home.advance_by(minutes=1)
    last = home.get_state("visit")
    await home.unload_entry()
    hass.states.async_remove(home.get_entity_id("visit"))
    await home.load_entry()
    assert home.get_state("visit") == last


@pytest.mark.slow
async def test_triggers_fire_with_real_detector(harness, hass):
    home = simulate(Scenario(seed=3, days=5, start=START.timestamp(), sensors="very-slow"))
    await harness.set_up(**build_options(home.layout))
    runs = await capture_triggers(
        hass, started=make_trigger("visit_started"), emptied=make_trigger("home_emptied")
    )
    training_end = START.timestamp() + 3 * DAY
    await harness.replay_changes(
        [change for change in home.changes if change[0] < training_end], step=6 * HOUR
    )
    await harness.replay_changes(
        [change for change in home.changes if change[0] >= training_end], step=1800
    )
    absences = (await harness.get_log())["outings"]
    assert (
        runs.count(("emptied", ""))
        == len(
            [absence for absence in absences if absence["start"] > format_local_time(training_end)]
        )
        > 0
    )
    assert runs.count(("started", "")) == harness.event_types.count("visit_started") > 0


@pytest.mark.parametrize(("kind", "classes"), [("triggers", TRIGGERS), ("conditions", CONDITIONS)])
async def test_triggers_and_conditions_are_described(home, hass, kind, classes):
    await async_setup_component(hass, "automation", {})
    helper = trigger if kind == "triggers" else condition
    descriptions = await helper.async_get_all_descriptions(hass)
    assert classes.keys() == TRANSLATIONS[kind].keys() == ICONS[kind].keys()
    for name, trigger_class in classes.items():
        fields = descriptions[f"visitor_detection.{name}"]["fields"].keys()
        assert fields == set(map(str, getattr(trigger_class, "_options_schema", ())))
        assert fields == TRANSLATIONS[kind][name].get("fields", {}).keys()


def test_outcome_selector_lists_every_outcome():
    descriptions = yaml.safe_load((INTEGRATION_DIRECTORY / "triggers.yaml").read_text())[
        "planned_visit_outcome"
    ]
    offered = descriptions["fields"]["outcomes"]["selector"]["select"]["options"]
    assert set(offered) == set(OUTCOMES) == TRANSLATIONS["selector"]["outcome"]["options"].keys()
