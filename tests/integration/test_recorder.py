"""Backfill from the recorder, and the rows that the integration writes to it."""

import asyncio
from datetime import timedelta
from threading import Event
from unittest.mock import patch

from homeassistant.components.recorder import get_instance
from homeassistant.components.recorder.db_schema import RecorderRuns
from homeassistant.components.recorder.util import session_scope
from homeassistant.setup import async_setup_component
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.common import mock_component
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
    do_adhoc_statistics,
)
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from custom_components.visitor_detection.engine.preprocessing.frames import ONSET

from .harness import DOOR, ENTRY_ID, HALL, KITCHEN, format_local_time, get_timestamp

pytestmark = pytest.mark.usefixtures("recorder")


@pytest.fixture
def harness(recorder, harness):
    return harness


def get_onset_times(fake_detector):
    return [
        time for frame in fake_detector.frames for time, _, kind in frame.edges if kind == ONSET
    ]


def get_opening_times(fake_detector):
    return [time for frame in fake_detector.frames for time in frame.openings]


async def execute_sql(hass, sql):
    def run():
        with session_scope(hass=hass, read_only=True) as session:
            return [tuple(row) for row in session.execute(text(sql))]

    await async_wait_recording_done(hass)
    return await get_instance(hass).async_add_executor_job(run)


async def test_history_is_processed_without_events(harness, fake_detector):
    harness.set_time(get_timestamp("09:00"))
    harness.pulse_sensors(DOOR, HALL)
    harness.set_time(get_timestamp("09:00", day=1))
    harness.set_state(KITCHEN, "off", battery=50)
    fake_detector.set_candidates((get_timestamp("09:00"), get_timestamp("09:30")))
    await harness.set_up()
    assert (get_opening_times(fake_detector), get_onset_times(fake_detector)) == (
        [get_timestamp("09:00")],
        [get_timestamp("09:00") + 5],
    )
    assert (len(await harness.get_visits()), harness.events) == (1, [])
    assert harness.get_state("status") == "watching"


async def test_initial_row_is_not_edge(harness, fake_detector):
    harness.set_time(get_timestamp("09:00"))
    harness.set_state(DOOR, "on")
    harness.set_state(HALL, "on")
    harness.set_time(get_timestamp("09:00", day=50))
    await harness.set_up()
    assert fake_detector.frames[0].start == get_timestamp("08:00", day=8)
    assert fake_detector.frames[0].active_rooms
    assert get_opening_times(fake_detector) == get_onset_times(fake_detector) == []


async def test_unloaded_time_is_backfilled(home, fake_detector):
    await home.unload_entry()
    home.set_time(get_timestamp("08:30"))
    home.pulse_sensors(DOOR)
    home.set_time(get_timestamp("09:00"))
    await home.load_entry()
    await home.advance_by(minutes=2)
    assert get_opening_times(fake_detector) == [get_timestamp("08:30")]
    assert len((await home.get_log())["gaps"]) == 1


async def test_input_lost_in_crash_is_backfilled(home, fake_detector, hass_storage):
    await home.advance_to(get_timestamp("08:10"))
    home.pulse_sensors(DOOR)
    await home.call_action("someone_is_here")
    await home.advance_by(minutes=10)
    await home.call_action("alone_now")
    fake_detector.frames.clear()
    await home.crash(hass_storage, minutes=1)
    assert get_opening_times(fake_detector) == [get_timestamp("08:10")]
    assert home.event_types == ["visit_started", "visit_ended"]


@pytest.mark.parametrize(("clean", "shutdown_time"), [(True, "09:30"), (False, "09:00")])
async def test_downtime_is_missing_data(harness, fake_detector, hass, clean, shutdown_time):
    def restart_recorder():
        with session_scope(hass=hass) as session:
            run = session.query(RecorderRuns).one()
            run.end = dt_util.utc_from_timestamp(get_timestamp("09:30" if clean else "12:00"))
            run.closed_incorrect = not clean
            session.add(RecorderRuns(start=dt_util.utc_from_timestamp(get_timestamp("12:00"))))

    harness.set_time(get_timestamp("09:00"))
    harness.set_state("sun.sun", "above_horizon")
    await async_wait_recording_done(hass)
    await get_instance(hass).async_add_executor_job(restart_recorder)
    harness.set_time(get_timestamp("12:00") + 20)
    for state in hass.states.async_all("binary_sensor"):
        hass.states.async_remove(state.entity_id)
        harness.set_state(state.entity_id, "on")
    harness.set_time(get_timestamp("13:00"))
    await harness.set_up()
    assert (await harness.get_log())["gaps"][1:] == [
        {
            "start": format_local_time(get_timestamp(shutdown_time)),
            "end": format_local_time(get_timestamp("12:00")),
        }
    ]
    assert get_opening_times(fake_detector) == get_onset_times(fake_detector) == []


@pytest.mark.parametrize("recorder_config", [{"exclude": {"entities": [HALL, KITCHEN]}}])
async def test_time_with_excluded_sensors_is_missing_data(home):
    await home.restart(hours=1)
    await home.advance_by(minutes=2)
    assert (await home.get_log())["gaps"][-1]["end"] == format_local_time(get_timestamp("09:02"))
    assert home.get_state("status") == "watching"


async def test_database_error_results_in_gap(home, caplog):
    with patch(
        "homeassistant.components.recorder.history.get_significant_states",
        side_effect=OperationalError("", None, Exception()),
    ):
        await home.restart(hours=1)
    await home.advance_by(minutes=2)
    assert (await home.get_log())["gaps"][-1]["end"] == format_local_time(get_timestamp("09:02"))
    assert "The recorder cannot be read" in caplog.text


async def test_relearn_skips_pause_and_keeps_announced_visits(home, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:00"), get_timestamp("08:01")))
    await home.advance_by(minutes=3)
    await home.set_paused()
    await home.advance_by(minutes=5)
    home.pulse_sensors(DOOR, HALL)
    await home.advance_by(minutes=5)
    await home.set_paused(False)
    await home.advance_to(get_timestamp("08:30"))
    home.pulse_sensors(DOOR)
    await home.advance_by(minutes=5)
    log = await home.get_log()
    fake_detector.frames.clear()
    fake_detector.set_candidates((get_timestamp("08:20"), get_timestamp("08:25")))

    await home.call_action("relearn")
    await home.advance_by(minutes=2)
    assert (get_opening_times(fake_detector), get_onset_times(fake_detector)) == (
        [get_timestamp("08:30")],
        [],
    )
    announced, backfilled = await home.get_visits()
    assert (announced, backfilled["start"]) == (
        log["visits"][0],
        format_local_time(get_timestamp("08:20")),
    )
    assert ((await home.get_log())["gaps"], len(home.events)) == (log["gaps"], 2)

    fake_detector.frames.clear()
    await home.call_action("relearn", from_history=False)
    await home.advance_by(minutes=3)
    assert fake_detector.frames[0].start > get_timestamp("08:35")
    assert home.get_state("status") == "watching"


async def test_method_change_trains_from_recorder(home, fake_detector, hass):
    home.pulse_sensors(DOOR)
    await home.advance_by(minutes=10)
    fake_detector.frames.clear()
    hass.config_entries.async_update_entry(
        home.entry, options={**home.entry.options, "method": "svm"}
    )
    await home.restart()
    assert len(get_opening_times(fake_detector)) == 1


@pytest.mark.parametrize("action", ["async_reload", "async_remove"])
async def test_unload_during_backfill_releases_tasks_and_listeners(
    harness, fake_detector, hass, hass_storage, action
):
    await async_setup_component(hass, "visitor_detection", {})
    await harness.set_up()
    await harness.unload_entry()
    hass_storage.clear()
    listeners = hass.bus.async_listeners()
    harness.set_time(get_timestamp("09:00", day=5))
    backfill_started = Event()
    resume_backfill = Event()
    original_step = fake_detector.process_frame

    def process_frame_blocking(frame):
        backfill_started.set()
        resume_backfill.wait()
        return original_step(frame)

    fake_detector.process_frame = process_frame_blocking
    await hass.config_entries.async_setup(ENTRY_ID)
    await harness.wait_for_condition(backfill_started.is_set)
    resume_backfill.set()
    assert harness.entry.runtime_data.manager.catching_up

    await getattr(hass.config_entries, action)(ENTRY_ID)
    await harness.block_till_done()
    if action == "async_reload":
        engine = harness.entry.runtime_data.manager.engine
        assert (engine.needs_backfill, engine.next_frame_time) == (
            False,
            get_timestamp("08:59", day=5),
        )
        assert not harness.entry.runtime_data.manager.catching_up
        await harness.unload_entry()
    else:
        assert not [key for key in hass_storage if ENTRY_ID in key]
    assert not [task for task in asyncio.all_tasks() if "visitor" in task.get_name()]
    for event in ("state_changed", "homeassistant_stop", "core_config_updated"):
        assert hass.bus.async_listeners().get(event) == listeners.get(event)


async def test_forget_erases_recorder_rows(home, fake_detector, hass):
    await home.advance_to(get_timestamp("08:10"))
    home.pulse_sensors(DOOR)
    fake_detector.set_candidates((get_timestamp("08:10"), None))
    await home.advance_to(get_timestamp("08:30"))
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:30")))
    await home.advance_to(get_timestamp("12:00"), step=1800)
    await home.call_action("add_visit", start=get_timestamp("08:10"), end=get_timestamp("08:30"))
    await home.restart()
    await async_wait_recording_done(hass)
    do_adhoc_statistics(hass, start=dt_util.utc_from_timestamp(get_timestamp("08:15")))
    visit_id = home.events[0]["visit_id"]
    visit_range = f"BETWEEN {get_timestamp('08:10')} AND {get_timestamp('08:30') - 0.001}"
    queries = [
        f"SELECT 1 FROM state_attributes WHERE shared_attrs LIKE '%{visit_id}%'",
        f"SELECT 1 FROM event_data WHERE shared_data LIKE '%{visit_id}%'",
        "SELECT 1 FROM event_data WHERE shared_data LIKE '%T08:10%'",
        f"SELECT 1 FROM statistics_short_term WHERE start_ts {visit_range}",
        f"SELECT 1 FROM states WHERE state = 'company' AND last_updated_ts {visit_range}",
    ]
    assert all([await execute_sql(hass, sql) for sql in queries])

    await home.call_action("forget", start=get_timestamp("08:15"), end=get_timestamp("08:20"))
    assert not any([await execute_sql(hass, sql) for sql in queries])
    remaining_query = (
        f"SELECT state FROM states WHERE state != 'unknown' AND last_updated_ts {visit_range}"
    )
    assert await execute_sql(hass, remaining_query) == [("on",), ("off",)], (
        "The door sensor's states must remain"
    )


async def test_logbook_lists_each_event_once(home, fake_detector, hass, hass_client):
    mock_component(hass, "frontend")
    await async_setup_component(hass, "logbook", {})
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:02")))
    await home.advance_by(minutes=1)
    await home.restart(seconds=1)
    await home.advance_by(minutes=1)
    await async_wait_recording_done(hass)
    client = await hass_client()
    since = (dt_util.utcnow() - timedelta(hours=1)).isoformat()
    entries = await (await client.get(f"/api/logbook/{since}")).json()
    own_entries = [
        entry for entry in entries if entry.get("entity_id") == home.get_entity_id("visit")
    ]
    event_entries = [
        entry for entry in own_entries if entry.get("state") not in ("unavailable", "unknown")
    ]
    assert [entry["attributes"]["event_type"] for entry in event_entries] == [
        "visit_started",
        "visit_ended",
    ]
    assert home.get_entity_id("last_visit") not in {entry.get("entity_id") for entry in entries}
