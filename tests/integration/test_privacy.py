"""Erased data is removed everywhere, and permissions apply to every output."""

import json

from homeassistant.components.homeassistant.exposed_entities import async_should_expose
from homeassistant.components.recorder import get_instance, history, statistics
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import async_mock_service
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
    do_adhoc_statistics,
)

from custom_components.visitor_detection.engine.reasons import Reason, ReasonCode
from custom_components.visitor_detection.engine.units import HOUR, MINUTE

from .harness import DOOR, ENTRY_ID, HALL, format_local_time, get_timestamp
from .test_actions import create_user_context
from .test_recorder import execute_sql, get_opening_times

pytestmark = pytest.mark.slow

to_datetime = dt_util.utc_from_timestamp


@pytest.fixture
def harness(recorder, harness):
    return harness


async def test_forget_leaves_bounded_gap_in_history(home, fake_detector, hass):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_to(get_timestamp("08:30"))
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:30")))
    await home.advance_to(get_timestamp("13:00"), step=1800)
    await async_wait_recording_done(hass)
    await home.call_action("forget", start=get_timestamp("08:30"), end=get_timestamp("09:00"))
    entity_id = home.get_entity_id("visitor_present")
    result = await get_instance(hass).async_add_executor_job(
        history.get_significant_states, hass, to_datetime(get_timestamp("08:10")), None, [entity_id]
    )
    actual = [(state.state, state.last_updated.timestamp()) for state in result[entity_id]]
    assert actual[:3] == [
        ("on", get_timestamp("08:10")),
        ("unknown", get_timestamp("08:30")),
        ("off", get_timestamp("09:00")),
    ]


@pytest.mark.parametrize("until", ["10:00", "13:00"])
async def test_forget_subtracts_only_erased_share_from_sums(home, fake_detector, hass, until):
    entity_id = home.get_entity_id("visits_today")

    async def compile_until(time):
        while home.now < time:
            await home.advance_to(home.now // HOUR * HOUR + HOUR + 20, step=600)
            await async_wait_recording_done(hass)
            do_adhoc_statistics(hass, start=to_datetime(home.now // HOUR * HOUR - 5 * MINUTE))
            await async_wait_recording_done(hass)

    home.set_time(get_timestamp("00:00", day=1))
    await home.restart()
    await compile_until(get_timestamp("06:00", day=1))
    for hour in ("05:00", "06:00", "07:00", "09:00"):
        await compile_until(get_timestamp(hour, day=1) + 1)
        await home.advance_by(minutes=20, step=600)
        await home.call_action(
            "add_visit", start=get_timestamp(hour, day=1), end=get_timestamp(hour, day=1) + 600
        )
    await compile_until(get_timestamp(until, day=1))
    await home.call_action(
        "forget", start=get_timestamp("09:00", day=1), end=get_timestamp("09:30", day=1)
    )
    await compile_until(get_timestamp("15:00", day=1))
    result = await get_instance(hass).async_add_executor_job(
        statistics.statistics_during_period,
        *(
            hass,
            to_datetime(get_timestamp("08:00", day=1)),
            None,
            {entity_id},
            "hour",
            None,
            {"sum"},
        ),
    )
    sums = {row["start"]: row["sum"] for row in result[entity_id]}
    assert set(sums.values()) == {3}
    assert get_timestamp("09:00", day=1) not in sums
    assert get_timestamp("14:00", day=1) in sums


async def test_sum_continues_after_all_short_term_rows_are_erased(home, hass):
    entity_id = home.get_entity_id("visits_today")
    metadata = {"statistic_id": entity_id, "source": "recorder", "name": None, "has_sum": True}
    metadata |= {"mean_type": 0, "unit_class": None, "unit_of_measurement": None}
    row = {
        "start": to_datetime(get_timestamp("12:00", -1)),
        "last_reset": to_datetime(get_timestamp("00:00", -1)),
    }
    statistics.async_import_statistics(hass, metadata, [row | {"state": 3, "sum": 40}])
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30"))
    await home.advance_to(get_timestamp("08:20"))
    await async_wait_recording_done(hass)
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("08:10"))
    await home.advance_to(get_timestamp("08:31"))
    do_adhoc_statistics(hass, start=to_datetime(get_timestamp("08:25")))
    sums = "SELECT sum FROM statistics_short_term WHERE sum > 9 ORDER BY start_ts"
    assert await execute_sql(hass, sums) == [(40,), (41,)]


async def test_forget_erases_automation_runs(home, fake_detector, hass):
    async_mock_service(hass, "notify", "phone")
    trigger = {"trigger": "event", "event_type": "visitor_detection_event"}
    action = {"action": "notify.phone", "data": {"message": "{{ trigger.event.data.start }}"}}
    config = {"automation": {"triggers": [trigger], "actions": [action]}}
    await async_setup_component(hass, "automation", config)
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=20)
    queries = [
        "SELECT 1 FROM event_data WHERE shared_data LIKE '%T08:01%'",
        (
            "SELECT 1 FROM events JOIN event_types t USING (event_type_id) "
            "WHERE t.event_type = 'automation_triggered'"
        ),
    ]
    assert all([await execute_sql(hass, sql) for sql in queries])
    await home.call_action("forget", start=get_timestamp("08:00"), end=get_timestamp("09:00"))
    assert not any([await execute_sql(hass, sql) for sql in queries])
    assert (home.event_types[-1], home.events[-1]["start"]) == ("visit_retracted", None)


async def test_new_entry_skips_exclusions_of_removed_entry(home, fake_detector, hass, hass_storage):
    for clock in ("08:10", "08:30", "08:50"):
        await home.advance_to(get_timestamp(clock))
        home.pulse_sensors(DOOR, HALL)
        await home.advance_by(minutes=5)
        await home.set_paused(clock == "08:30")
    await home.set_paused()
    await home.call_action("forget", start=get_timestamp("08:05"), end=get_timestamp("08:15"))
    await hass.config_entries.async_remove(ENTRY_ID)
    fake_detector.frames.clear()
    await home.set_up("01JAGAIN")
    assert get_opening_times(fake_detector) == [get_timestamp("08:30")]
    await home.unload_entry()
    home.set_time(get_timestamp("08:00", day=43))
    await hass.config_entries.async_remove("01JAGAIN")
    assert not [key for key in hass_storage if key.startswith("visitor_detection")]


async def test_missing_recorder_internals_affect_only_history_and_erasure(
    harness, fake_detector, hass_storage, monkeypatch
):
    async def fail_import(*_):
        raise ImportError("Injected import failure")

    monkeypatch.setattr(
        "custom_components.visitor_detection.sources.recorder.async_import_module", fail_import
    )
    harness.set_time(get_timestamp("09:00"))
    await harness.set_up()
    await harness.advance_by(minutes=3)
    added = await harness.call_action(
        "add_visit", start=get_timestamp("08:00"), end=get_timestamp("08:30")
    )
    assert added["visit_id"] in json.dumps(hass_storage)
    assert (await harness.get_log())["gaps"][0]["end"] == format_local_time(get_timestamp("09:00"))
    with pytest.raises(HomeAssistantError, match="could not yet be erased"):
        await harness.call_action(
            "forget", start=get_timestamp("08:00"), end=get_timestamp("08:30")
        )
    assert await harness.get_visits() == []


async def test_pause_switch_is_not_exposed_to_assistants(home, hass, entity_registry):
    await async_setup_component(hass, "homeassistant", {})
    switch = home.get_entity_id("pause")
    assert not async_should_expose(hass, "conversation", switch)
    await home.unload_entry()
    entity_registry.async_update_entity(switch, entity_category=None)
    entity_registry.async_update_entity_options(switch, "conversation", {"should_expose": True})
    await home.load_entry()
    assert not async_should_expose(hass, "conversation", switch)


async def test_action_and_calendar_redact_unreadable_rooms(home, fake_detector, hass):
    reasons = (
        Reason(ReasonCode.ROOMS_TOGETHER, ("Hall", "Kitchen"), 9),
        Reason(ReasonCode.MORE_MOVEMENT, ("Hall",), 2.5),
        Reason(ReasonCode.TEXT, text="Lounge active"),
    )
    fake_detector.set_candidates((get_timestamp("08:01"), None), reasons=reasons)
    await home.advance_by(minutes=3)
    calendar = home.get_entity_id("visits")
    restricted_context = create_user_context(
        hass, {"entity_ids": dict.fromkeys((calendar, HALL, DOOR), True)}
    )
    log = await home.call_action("get_visits", restricted_context)
    assert (log["planned_visits"], log["outings"], log["door_openings"]) == (None, None, [])
    assert log["visits"][0]["reasons"] == [
        "two places active together for 9 minutes",
        "2.5 times the usual movement in Hall",
    ]
    period = {
        "entity_id": calendar,
        "start_date_time": format_local_time(get_timestamp("08:00")),
        "duration": {"hours": 1},
    }
    events = await hass.services.async_call(
        "calendar", "get_events", period, True, None, None, True
    )
    actual = json.dumps([events, dict(home.get_attributes("visits"))])
    assert "two places" in actual
    assert not any(room in actual for room in ("Hall", "Kitchen", "Lounge"))
