"""The long-term statistics are consistent with the visit log."""

from unittest.mock import patch

from homeassistant.components.recorder.models import StatisticMeanType
from homeassistant.components.recorder.statistics import (
    async_import_statistics,
    async_list_statistic_ids,
    statistics_during_period,
)
from homeassistant.helpers import entity_registry as er
from homeassistant.util import dt as dt_util
import pytest
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from custom_components.visitor_detection.engine.units import DAY, HOUR
from custom_components.visitor_detection.storage import statistics
from tools.simulator import Scenario, simulate

from .harness import DOOR, ENTRY_ID, SENSORS, START, build_options, get_timestamp


@pytest.fixture(autouse=True)
def _recorder_first(recorder):
    pass


async def read_daily_values(hass, series="company"):
    """Return the change of `series` by day of the month."""
    await async_wait_recording_done(hass)
    statistic_id = f"visitor_detection:{ENTRY_ID.lower()}_{series}"
    epoch = dt_util.utc_from_timestamp(0)
    rows = await query_statistics(hass, epoch, None, {statistic_id}, "day", None, {"change"})
    return {
        dt_util.as_local(dt_util.utc_from_timestamp(row["start"])).day: round(row["change"], 2)
        for row in rows.get(statistic_id, ())
    }


async def query_statistics(hass, *arguments):
    return await hass.data["recorder_instance"].async_add_executor_job(
        statistics_during_period, hass, *arguments
    )


async def run_with_activity_until(home, time):
    while home.now < time:
        await home.advance_to(min(time, home.now + 2 * HOUR), step=2 * HOUR)
        home.pulse_sensors(*SENSORS)


async def test_corrections_update_statistics(home, fake_detector, hass):
    await run_with_activity_until(home, get_timestamp("11:50"))
    fake_detector.set_candidates((get_timestamp("10:00"), get_timestamp("11:30")))
    await home.advance_by(minutes=11)
    assert await read_daily_values(hass) == {2: 1.5}
    await home.call_action(
        "add_visit", start=get_timestamp("23:00", -11), end=get_timestamp("02:00", -10)
    )
    assert await read_daily_values(hass) == {19: 1, 20: 2, 2: 1.5}
    assert await read_daily_values(hass, "visits") == {19: 1, 20: 0, 2: 1}
    await home.restart()
    await home.call_action("reject_visit", visit_id=(await home.get_visits())[0]["visit_id"])
    assert await read_daily_values(hass) == {2: 1.5}
    assert await read_daily_values(hass, "care") == {}


@pytest.mark.slow
async def test_only_monitored_day_is_zero(home, hass):
    await run_with_activity_until(home, get_timestamp("01:00", 2))
    for sensor in (*SENSORS, DOOR):
        home.set_state(sensor, "unavailable")
    await home.advance_to(get_timestamp("03:00", 3), step=2 * HOUR)
    assert await read_daily_values(hass) == {3: 0}


@pytest.mark.slow
async def test_care_and_other_company_are_separate_series(calendar_harness, hass):
    await calendar_harness.detect_visit("09:00", "09:30")
    await calendar_harness.detect_visit("11:00", "11:15")
    await calendar_harness.advance_to("12:05")
    assert [await read_daily_values(hass, series) for series in ("care", "other_company")] == [
        {2: 0.5},
        {2: 0.25},
    ]


async def test_forget_and_entry_removal_delete_statistics(home, hass):
    for day in (-2, -1):
        await home.call_action(
            "add_visit", start=get_timestamp("10:00", day), end=get_timestamp("11:00", day)
        )
    await home.call_action(
        "forget", start=get_timestamp("10:00", -2), end=get_timestamp("10:30", -2)
    )
    assert await read_daily_values(hass) == {1: 1}
    await hass.config_entries.async_remove(home.entry.entry_id)
    assert await read_daily_values(hass) == await read_daily_values(hass, "visits") == {}


async def test_unchanged_rows_are_not_rewritten(home, hass):
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    assert await read_daily_values(hass) == {2: 1}
    with patch.object(statistics, "async_add_external_statistics") as write_mock:
        await home.restart()
        await run_with_activity_until(home, get_timestamp("14:00"))
    write_mock.assert_not_called()


async def test_statistics_are_written_after_language_change(home, hass):
    hass.config.language = "nl"
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    assert await read_daily_values(hass) == {2: 1}


async def test_half_hour_time_zone_uses_local_days(harness, fake_detector, hass):
    await hass.config.async_set_time_zone("Asia/Kolkata")
    await harness.set_up()
    await harness.call_action(
        "add_visit", start=get_timestamp("23:30", -1), end=get_timestamp("00:15")
    )
    assert await read_daily_values(hass) == {1: 0.5, 2: 0.25}


@pytest.mark.parametrize("recorder_config", [{"exclude": {"domains": ["calendar"]}}])
async def test_excluded_calendar_disables_statistics(home, hass):
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    assert await read_daily_values(hass) == {}


@pytest.mark.slow
async def test_backfilled_visits_update_statistics(harness, hass):
    home = simulate(Scenario(seed=3, days=5, start=START.timestamp(), sensors="very-slow"))
    await harness.replay_changes(home.changes, step=DAY)
    await async_wait_recording_done(hass)
    await harness.set_up(**build_options(home.layout))
    hours = sum(visit["duration"] for visit in await harness.get_visits()) / HOUR
    assert hours > 0
    assert sum((await read_daily_values(hass)).values()) == pytest.approx(hours, abs=0.03)


async def test_count_statistics_lose_unit_of_release_2(home, hass):
    entity_id = home.get_entity_id("visits_today")
    await home.unload_entry()
    er.async_get(hass).async_update_entity(entity_id, unit_of_measurement="visits")
    metadata = {
        "statistic_id": entity_id,
        "source": "recorder",
        "name": None,
        "has_sum": True,
        "mean_type": StatisticMeanType.NONE,
        "unit_class": None,
        "unit_of_measurement": "visits",
    }
    start = dt_util.utc_from_timestamp(get_timestamp("06:00"))
    async_import_statistics(hass, metadata, [{"start": start, "state": 1, "sum": 1}])
    await home.load_entry()
    await async_wait_recording_done(hass)
    (listed,) = await async_list_statistic_ids(hass, {entity_id})
    assert listed["statistics_unit_of_measurement"] is None
    assert "unit_of_measurement" not in home.get_attributes("visits_today")
