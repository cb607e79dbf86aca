"""Crashes and corrections with the real detectors, on a simulated home."""

from collections import Counter
from dataclasses import replace
from random import Random

from homeassistant.components.calendar import CalendarEvent
from homeassistant.util.dt import utc_from_timestamp
import pytest
from pytest_homeassistant_custom_component.components.recorder.common import (
    async_wait_recording_done,
)

from custom_components.visitor_detection.engine.units import DAY, HOUR
from tools.simulator import Scenario, simulate

from .calendar_harness import CalendarHarness
from .harness import START, build_options

pytestmark = pytest.mark.slow

START_TIME = START.timestamp()


@pytest.fixture(params=["with_recorder", "without_recorder"])
def optional_recorder(request):
    if request.param == "with_recorder":
        request.getfixturevalue("recorder")


async def test_crashes_lose_no_visit_and_repeat_no_event(optional_recorder, harness, hass_storage):
    recording = simulate(Scenario(seed=3, days=5, start=START_TIME, sensors="very-slow"))
    rng = Random(1)
    trained_at = START_TIME + 3 * DAY
    crash_times = [
        rng.uniform(visit.start, visit.end + HOUR)
        for visit in recording.visits * 3
        if visit.start > trained_at
    ]
    await harness.set_up(**build_options(recording.layout))
    await harness.replay_changes(
        [change for change in recording.changes if change[0] < trained_at], step=6 * HOUR
    )
    for crash_time in sorted(crash_times):
        await harness.replay_changes(
            [change for change in recording.changes if harness.now < change[0] < crash_time]
        )
        await harness.fire_time_changed(crash_time)
        ended_ids = {visit["visit_id"] for visit in await harness.get_visits() if visit["end"]}
        await harness.crash(hass_storage)
        assert ended_ids <= {visit["visit_id"] for visit in await harness.get_visits()}
    await harness.call_action("alone_now")

    starts = [event for event in harness.events if event["type"] == "visit_started"]
    others = [event for event in harness.events if event not in starts]
    counts = Counter((event["type"], event["visit_id"], event["end"]) for event in others)
    assert set(counts.values()) == {1}
    assert {event["visit_id"] for event in starts} == {event["visit_id"] for event in others}
    # The detector may retract a visit and find it again, which then starts under a new id.
    retracted_ids = {event["visit_id"] for event in others if event["type"] == "visit_retracted"}
    start_times = [event["start"] for event in starts if event["visit_id"] not in retracted_ids]
    assert len(set(start_times)) == len(start_times) > len(retracted_ids)
    assert len({event["visit_id"] for event in starts}) == len(starts)


async def test_svm_trains_on_corrections(harness):
    recording = simulate(Scenario(seed=3, days=8, start=START_TIME, sensors="very-slow"))
    await harness.set_up(method="svm", **build_options(recording.layout))
    await harness.replay_changes(recording.changes, step=6 * HOUR)
    assert (harness.get_state("status"), harness.get_attributes("status")["needs"]) == (
        "learning",
        "diary",
    )
    for visit in recording.visits:
        if visit.end < harness.now:
            await harness.call_action("add_visit", start=float(visit.start), end=float(visit.end))
    await harness.advance_by(hours=2, step=600)
    assert harness.get_state("status") == "watching"


async def test_backfilled_visits_match_planned_visits_without_events(recorder, harness, hass):
    scenario = Scenario(days=5, start=START_TIME, sensors="very-slow", resident="bedbound")
    recording = simulate(replace(scenario, planned_visits=3, other_visits=0))
    await harness.replay_changes(recording.changes, step=DAY)
    await async_wait_recording_done(hass)
    calendar_harness = CalendarHarness(harness, None)
    calendar_harness.care_calendar.events = [
        CalendarEvent(*map(utc_from_timestamp, times), "Care") for times in recording.plans
    ]
    await calendar_harness.set_up(grace=30, **build_options(recording.layout))

    week = harness.get_attributes("company_week")
    true_hours = sum(visit.end - visit.start for visit in recording.visits) / HOUR
    assert week["planned"] == pytest.approx(true_hours, rel=0.25)
    assert week["other"] < 0.2 * true_hours
    assert len(await calendar_harness.get_planned_visits()) >= len(recording.plans) - 1
    assert calendar_harness.event_types == []
