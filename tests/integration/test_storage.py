"""Data survives restarts and crashes, and an unreadable file is never overwritten."""

from copy import deepcopy
import json
import os

from homeassistant.config_entries import ConfigEntryState
from homeassistant.const import EVENT_HOMEASSISTANT_STARTED, EVENT_HOMEASSISTANT_STOP
from homeassistant.core import CoreState, callback
from homeassistant.helpers.storage import Store
import pytest

from custom_components.visitor_detection.const import EVENT
from custom_components.visitor_detection.engine.units import HOUR

from .harness import ENTRY_ID, HALL, KITCHEN, LOUNGE, format_local_time, get_timestamp

ARCHIVE, LOG, MODEL = (
    f"visitor_detection.{ENTRY_ID}.{part}" for part in ("archive", "log", "learning")
)
INVALID_CONTENTS = ({"data": []}, {"data": {"visits": "private"}}, {"data": {"state": {}}})


def get_issue_kinds(issue_registry):
    return [issue.translation_key for issue in issue_registry.issues.values()]


async def add_visits(home, count):
    for hour in range(count, 0, -1):
        start = home.now - hour * 3600
        await home.call_action("add_visit", start=start, end=start + 600)


async def test_visit_across_restart_starts_and_ends_once(home, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=10)
    await home.restart(seconds=40)
    await home.advance_by(minutes=10)
    assert home.get_state("visitor_present") == "on"
    fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:22")))
    await home.advance_by(minutes=5)
    assert home.event_types == ["visit_started", "visit_ended"]
    assert len({event["visit_id"] for event in home.events}) == 1


async def test_visit_ends_at_last_data_after_long_downtime(home, fake_detector):
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_to(get_timestamp("08:30") + 10)
    await home.restart(days=3)
    assert home.event_types == ["visit_started", "visit_ended"]
    assert home.events[1]["end"] == format_local_time(get_timestamp("08:30"))


@pytest.mark.parametrize("finished", [False, True])
async def test_crash_loses_and_repeats_no_event(home, fake_detector, hass_storage, finished):
    await home.call_action("add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30"))
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=40)
    if finished:
        fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:40")))
        await home.advance_by(minutes=1)
    fake_detector.set_candidates()
    await home.crash(hass_storage, minutes=5)
    await home.advance_by(minutes=50)
    assert home.event_types == ["visit_started", "visit_ended"]
    assert [visit["source"] for visit in await home.get_visits()] == ["added", "detected"]
    assert (await home.get_log())["gaps"][-1]["end"] > format_local_time(get_timestamp("08:45"))


async def test_log_is_saved_before_event_fires(home, fake_detector, hass, hass_storage):
    was_saved = []
    hass.bus.async_listen(
        "visitor_detection_event",
        lambda event: was_saved.append(event.data["visit_id"] in json.dumps(hass_storage[LOG])),
    )
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=1)
    assert was_saved == [True]


async def test_model_is_saved_on_shutdown(home, hass, hass_storage):
    await home.advance_by(minutes=10)
    hass.bus.async_fire(EVENT_HOMEASSISTANT_STOP)
    await home.block_till_done()
    assert hass_storage[MODEL]["data"]["received_until"] == home.now


async def test_catch_up_waits_for_home_assistant_start(home, fake_detector, hass):
    await home.call_action("someone_is_here")
    await home.unload_entry()
    hass.set_state(CoreState.starting)
    await home.restart(days=2)
    await home.advance_by(minutes=3)
    assert (home.event_types, home.get_state("status")) == (["visit_started"], "no_data")
    hass.set_state(CoreState.running)
    hass.bus.async_fire(EVENT_HOMEASSISTANT_STARTED)
    await home.block_till_done()
    assert home.event_types == ["visit_started", "visit_ended"]


async def test_archived_visits_can_be_corrected_and_erased(home, hass_storage):
    await add_visits(home, 120)
    archive = deepcopy(hass_storage[ARCHIVE])
    first, second, *_ = await home.get_visits()
    await home.call_action("reject_visit", visit_id=first["visit_id"])
    assert hass_storage[ARCHIVE] == archive
    assert len(json.dumps(hass_storage[LOG])) < len(json.dumps(archive)) / 3
    expected = await home.get_log()
    await home.crash(hass_storage)
    assert await home.get_log() == expected

    await home.call_action("forget", start=second["start"], end=second["end"])
    assert f'"{second["visit_id"]}"' not in json.dumps(hass_storage)


async def test_daily_write_count_is_within_budget(home, fake_detector):
    write_mock = Store._async_write_data.mock
    write_mock.reset_mock()
    for _ in range(6):
        home.pulse_sensors(HALL, KITCHEN, LOUNGE)
        fake_detector.since = start = home.now
        fake_detector.set_candidates((start, None))
        await home.advance_by(hours=1, step=300)
        fake_detector.set_candidates((start, home.now))
        await home.advance_by(hours=3, step=300)
    assert len(await home.get_visits()) == 6
    assert sum(call.args[0].key in (LOG, MODEL) for call in write_mock.call_args_list) < 60


async def test_detection_continues_on_full_disk(
    home, fake_detector, hass_storage, full_disk, issue_registry
):
    with full_disk():
        fake_detector.set_candidates((get_timestamp("08:01"), get_timestamp("08:02")))
        await home.advance_by(minutes=5)
    assert home.event_types == ["visit_started", "visit_ended"]
    assert get_issue_kinds(issue_registry) == ["cannot_save"]
    await home.advance_by(minutes=31)
    assert get_issue_kinds(issue_registry) == []
    await home.crash(hass_storage)
    assert len(await home.get_visits()) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "overrides", "expected_issue"),
    [
        *((key, {"version": 4}, "store_newer") for key in (ARCHIVE, LOG, MODEL)),
        *(
            (key, overrides, "store_damaged")
            for key in (ARCHIVE, LOG)
            for overrides in INVALID_CONTENTS
        ),
    ],
)
async def test_unreadable_file_fails_setup_and_is_unchanged(
    home, hass_storage, issue_registry, monkeypatch, caplog, key, overrides, expected_issue
):
    monkeypatch.setattr("custom_components.visitor_detection.storage.store.MAX_DELTA_ROWS", 0)
    await add_visits(home, 1)
    await home.unload_entry()
    valid_file = deepcopy(hass_storage[key])
    hass_storage[key] |= overrides
    expected = deepcopy(hass_storage[key])
    await home.load_entry()
    assert home.entry.state is ConfigEntryState.SETUP_ERROR
    assert key in home.entry.reason
    assert get_issue_kinds(issue_registry) == [expected_issue]
    assert hass_storage[key] == expected

    hass_storage[key] = valid_file
    await home.restart()
    assert (len(await home.get_visits()), get_issue_kinds(issue_registry)) == (1, [])


@pytest.mark.parametrize(
    "content", [b"", b"{}", b'{"version": 1, "data": {"vis', b"\xff\x00", b"[]"]
)
async def test_corrupt_json_is_not_moved_or_overwritten(harness, hass, tmp_path, content):
    hass.config.config_dir = str(tmp_path)
    path = tmp_path / ".storage" / LOG
    path.parent.mkdir()
    path.write_bytes(content)
    await harness.set_up()
    assert f"{path} is damaged" in harness.entry.reason
    assert [(file, file.read_bytes()) for file in path.parent.iterdir()] == [(path, content)]


async def test_missing_archive_fails_setup(home, hass_storage):
    await add_visits(home, 101)
    await home.unload_entry()
    del hass_storage[ARCHIVE]
    await home.load_entry()
    assert ARCHIVE in home.entry.reason


async def test_entry_removal_deletes_files(home, hass, hass_storage):
    await add_visits(home, 101)
    await hass.config_entries.async_remove(ENTRY_ID)
    assert not {ARCHIVE, LOG, MODEL} & hass_storage.keys()


async def test_saved_undelivered_event_fires_after_restart(home, fake_detector, hass, hass_storage):
    files_at_crash = {}
    hass.bus.async_listen(EVENT, callback(lambda _: files_at_crash.update(deepcopy(hass_storage))))
    fake_detector.set_candidates((get_timestamp("08:01"), None))
    await home.advance_by(minutes=1)
    await home.unload_entry()
    hass_storage.update(deepcopy(files_at_crash))
    await home.load_entry()
    assert home.events[1:] == home.events[:1]
    await home.crash(hass_storage)
    assert len(home.events) == 2


async def test_unknown_data_of_later_minor_version_is_preserved(home, hass_storage):
    await add_visits(home, 1)
    await home.unload_entry()
    for key in (LOG, MODEL):
        hass_storage[key]["minor_version"] = 7
    changed = hass_storage[LOG]["data"]["changed"]
    changed["callers"] = {"a": {"start": 1}}
    changed["state"]["residents"] = 2
    await home.load_entry()
    await home.unload_entry()
    changed = hass_storage[LOG]["data"]["changed"]
    assert (changed["callers"], changed["state"]["residents"]) == ({"a": {"start": 1}}, 2)


async def test_corrupt_model_is_renamed_and_deleted_by_forget(harness, hass, tmp_path):
    hass.config.config_dir = str(tmp_path)
    path = tmp_path / ".storage" / MODEL
    path.parent.mkdir()
    path.write_bytes(b'{"version": 2, "data": {"ti')
    await harness.set_up()
    assert [file.name for file in path.parent.iterdir()] == [f"{MODEL}.damaged"]
    await harness.call_action("forget", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    assert list(path.parent.iterdir()) == []


async def test_renamed_corrupt_model_expires(harness, hass, tmp_path):
    hass.config.config_dir = str(tmp_path)
    path = tmp_path / ".storage" / MODEL
    path.parent.mkdir()
    path.write_bytes(b'{"version": 3, "data": {"ti')
    os.utime(path, (harness.now, harness.now))
    await harness.set_up()
    await harness.advance_by(hours=12, step=6 * HOUR)
    assert [file.name for file in path.parent.iterdir()] == [f"{MODEL}.damaged"]
    await harness.advance_by(hours=24, step=6 * HOUR)
    assert list(path.parent.iterdir()) == []
