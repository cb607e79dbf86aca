"""Backfill from the recorder after a change of options, an upgrade or a corrupt file."""

from copy import deepcopy

from homeassistant.components.recorder import get_instance
import pytest

from custom_components.visitor_detection.engine.detectors.base import IncompatibleModelError
from custom_components.visitor_detection.engine.units import HOUR, MINUTE
from tools.simulator import Scenario, simulate

from .harness import (
    DOOR,
    ENTRY_ID,
    HALL,
    KITCHEN,
    START,
    STATES,
    build_options,
    format_local_time,
    get_timestamp,
)

pytestmark = pytest.mark.slow

MODEL_STORAGE_KEY = f"visitor_detection.{ENTRY_ID}.learning"


@pytest.fixture
def harness(recorder, harness):
    return harness


async def update_options(harness, **options):
    entry = harness.entry
    harness.hass.config_entries.async_update_entry(entry, options={**entry.options, **options})
    await harness.restart()


async def get_visit_times(harness):
    return [(visit["start"], visit["end"]) for visit in await harness.get_visits()]


@pytest.fixture
async def options(harness):
    """Record five simulated days, set up the real detector on them, and return the options."""
    recording = simulate(Scenario(seed=3, days=5, start=START.timestamp(), sensors="very-slow"))
    for time, entity_id, state in recording.changes:
        harness.set_time(time)
        harness.set_state(entity_id, STATES[state])
    options = build_options(recording.layout)
    await harness.set_up(**options)
    assert len(await harness.get_visits()) >= 3
    return options


@pytest.mark.parametrize("wrong_options", [{"doors": []}, {"method": "svm"}])
async def test_relearn_after_correcting_options_finds_same_visits(harness, options, wrong_options):
    expected = await get_visit_times(harness)
    await harness.unload_entry()
    await harness.set_up("01JWRONG", **options | wrong_options)
    assert await get_visit_times(harness) != expected
    added = await harness.call_action(
        "add_visit", start=get_timestamp("03:00"), end=get_timestamp("04:00")
    )
    await update_options(harness, method="auto", **options)
    await harness.call_action("relearn")
    assert await get_visit_times(harness) == [(added["start"], added["end"]), *expected]
    assert harness.events == []


async def test_option_changes_and_lost_model_keep_log(harness, options, hass_storage):
    async def get_past():
        log = await harness.get_log()
        return log["visits"], log["outings"], log["gaps"]

    expected = await get_past()
    for changed in ({"doors": []}, {"residents": 2}, {"residents": 1, "method": "mpe"}):
        await update_options(harness, **changed)
        assert await get_past() == expected
    await harness.unload_entry()
    del hass_storage[MODEL_STORAGE_KEY]
    await harness.load_entry()
    assert (await get_past(), harness.events) == (expected, [])


async def test_visit_withdrawn_by_relearn_can_be_restored(harness, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:10"), get_timestamp("08:30")))
    harness.pulse_sensors(KITCHEN)
    harness.set_time(get_timestamp("09:00"))
    await harness.set_up()
    (visit,) = await harness.get_visits()
    fake_detector.set_candidates()
    await harness.call_action("relearn")
    log = await harness.call_action("get_visits", include_rejected=True)
    assert (log["visits"], log["rejected_visits"]) == ([], [visit | {"withdrawn": True}])
    assert fake_detector.labels.alone == ()

    await harness.restart()
    await harness.call_action("restore_visit", visit_id=visit["visit_id"])
    assert await harness.get_visits() == [visit | {"source": "confirmed"}]


async def test_outdated_detector_is_retrained_without_changing_log(
    home, fake_detector, hass_storage, monkeypatch
):
    home.pulse_sensors(DOOR, HALL)
    fake_detector.set_candidates((get_timestamp("08:05"), get_timestamp("08:20")))
    await home.advance_to(get_timestamp("10:05"))
    log = await home.get_log()
    await home.unload_entry()
    before = deepcopy(hass_storage[MODEL_STORAGE_KEY]["data"])
    hass_storage[MODEL_STORAGE_KEY]["data"]["detector"] = {"release": 1}

    def load_outdated(stored):
        if stored:
            raise IncompatibleModelError

    monkeypatch.setattr(fake_detector, "restore", load_outdated)
    fake_detector.frames.clear()
    fake_detector.set_candidates((get_timestamp("09:00"), get_timestamp("09:30")))
    await home.load_entry()
    after = hass_storage[MODEL_STORAGE_KEY]["data"]
    assert all(after[key] == before[key] for key in ("preprocessor", "hours", "timeline"))
    assert any(frame.openings for frame in fake_detector.frames)
    await home.advance_by(minutes=5)
    assert (await home.get_log(), len(home.events), home.get_state("status")) == (
        log,
        2,
        "watching",
    )


@pytest.mark.parametrize("data", [[], {"time": "private"}])
async def test_corrupt_model_state_is_retrained(home, fake_detector, hass_storage, caplog, data):
    home.pulse_sensors(DOOR)
    fake_detector.set_candidates((get_timestamp("08:05"), get_timestamp("08:20")))
    await home.advance_to(get_timestamp("09:00"))
    log = await home.get_log()
    await home.unload_entry()
    hass_storage[MODEL_STORAGE_KEY]["data"] = data
    await home.load_entry()
    await home.advance_by(minutes=2)
    assert (await home.get_log(), home.get_state("status")) == (log, "watching")
    assert "learning is damaged" in caplog.text


async def test_recorder_outage_becomes_gap(harness, fake_detector, hass):
    for time in range(int(get_timestamp("08:01")), int(get_timestamp("14:00")), 5 * MINUTE):
        harness.set_time(time)
        get_instance(hass).set_enable(not get_timestamp("11:00") < time < get_timestamp("13:00"))
        harness.set_state("sun.sun", str(time))
        harness.pulse_sensors(KITCHEN)
        await get_instance(hass).async_block_till_done()
    await harness.set_up()
    assert (await harness.get_log())["gaps"][1:] == [
        {
            "start": format_local_time(get_timestamp("10:56")),
            "end": format_local_time(get_timestamp("13:01")),
        }
    ]


async def test_downtime_with_disabled_recorder_becomes_gap(home, hass):
    await home.unload_entry()
    await get_instance(hass).async_block_till_done()
    get_instance(hass).set_enable(False)
    await home.restart(hours=1)
    await home.advance_by(minutes=2)
    assert (await home.get_log())["gaps"][-1] == {
        "start": format_local_time(get_timestamp("08:02")),
        "end": format_local_time(get_timestamp("09:02")),
    }


@pytest.mark.parametrize("recovers", [True, False])
async def test_failed_recorder_query_is_retried(home, hass, monkeypatch, caplog, recovers):
    def raise_error(*_):
        raise RuntimeError("Injected failure")

    with monkeypatch.context() as patched:
        patched.setattr(get_instance(hass), "async_add_executor_job", raise_error)
        await home.restart(hours=1)
        assert home.get_state("visitor_present") == "unavailable"
        await home.advance_by(minutes=1 if recovers else 7)
    await home.advance_by(minutes=3)
    assert home.get_state("visitor_present") == "off"
    assert caplog.text.count("failed with RuntimeError") == 1
    assert len((await home.get_log())["gaps"]) == (1 if recovers else 2)


async def test_resident_zones_are_read_from_history(harness, fake_detector):
    for hour, zones in enumerate((["zone.shed", "zone.home"], ["zone.shed"]), 1):
        harness.set_state("person.resident", "Shed", in_zones=zones)
        harness.set_time(get_timestamp("08:00") + hour * HOUR)
    await harness.set_up(person="person.resident")
    assert min(frame.start for frame in fake_detector.frames if frame.away) == get_timestamp(
        "09:00"
    )
