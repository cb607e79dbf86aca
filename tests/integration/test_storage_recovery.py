"""Missing files, files from different backups, and failed writes are reported and lose nothing."""

from copy import deepcopy
import json

from homeassistant.config_entries import ConfigEntryState
from homeassistant.exceptions import HomeAssistantError
import pytest

from custom_components.visitor_detection.const import DOMAIN
from custom_components.visitor_detection.storage.delta import apply_delta
from custom_components.visitor_detection.storage.file import StorageLoadError
from custom_components.visitor_detection.storage.store import EntryStore

from .harness import format_local_time, get_timestamp
from .test_format_2 import load_fixture
from .test_repairs import get_issue_kinds, run_fix_flow
from .test_storage import ARCHIVE, LOG, MODEL


@pytest.fixture(autouse=True)
def small_delta_limit(monkeypatch):
    monkeypatch.setattr("custom_components.visitor_detection.storage.store.MAX_DELTA_ROWS", 8)


async def add_visit(home):
    await home.advance_by(minutes=10, step=600)
    await home.call_action("add_visit", start=home.now - 300, end=home.now - 60)


@pytest.fixture
async def backups(home, hass_storage):
    """Return three `(files, visits)` backups: without an archive, and with two different ones."""
    result = []
    archive = None
    for index in range(3):
        while index and hass_storage.get(ARCHIVE) == archive:
            await add_visit(home)
        await add_visit(home)
        visits = await home.get_visits()
        await home.unload_entry()
        archive = deepcopy(hass_storage.get(ARCHIVE))
        result.append((deepcopy(hass_storage), visits))
        await home.load_entry()
    await home.unload_entry()
    return result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log_index", "archive_index"),
    [(0, 2), (1, 2), (2, 1), (None, 2)],
    ids=["log from before the archive", "older log", "older archive", "no log"],
)
async def test_mismatched_files_are_kept_and_recovered_from_archive(
    home, backups, hass_storage, log_index, archive_index
):
    archive_files, archive_visits = backups[archive_index]
    hass_storage[ARCHIVE] = deepcopy(archive_files[ARCHIVE])
    del hass_storage[LOG]
    if log_index is not None:
        hass_storage[LOG] = deepcopy(backups[log_index][0][LOG])
    files = {key: deepcopy(hass_storage.get(key)) for key in (ARCHIVE, LOG, MODEL)}
    await home.load_entry()
    assert home.entry.state is ConfigEntryState.SETUP_ERROR
    assert (await run_fix_flow(home, "store_mismatch", "reload"))["reason"] == "still_mismatched"
    assert {key: hass_storage.get(key) for key in files} == files

    await run_fix_flow(home, "store_mismatch", "recover")
    await home.advance_by(minutes=3)
    await home.restart()
    assert get_issue_kinds(home) == []
    log = await home.get_log()
    # Each backup has one visit that is newer than its archive.
    assert log["visits"] == archive_visits[:-1]
    lost_visit = backups[2][1][-1]
    assert any(gap["start"] <= lost_visit["start"] < gap["end"] for gap in log["gaps"])


@pytest.mark.parametrize("step_id", ["reload", "recover"])
async def test_restored_files_are_used_unchanged(home, backups, hass_storage, step_id):
    files, visits = backups[2]
    hass_storage[LOG] = deepcopy(backups[0][0][LOG])
    await home.load_entry()
    hass_storage[LOG] = deepcopy(files[LOG])
    await run_fix_flow(home, "store_mismatch", step_id)
    assert (await home.get_visits(), get_issue_kinds(home)) == (visits, [])


async def test_recovery_keeps_pause_from_newer_log(home, backups, hass_storage):
    await home.load_entry()
    await home.set_paused()
    await home.unload_entry()
    hass_storage[ARCHIVE] = deepcopy(backups[1][0][ARCHIVE])
    await home.load_entry()
    await run_fix_flow(home, "store_mismatch", "recover")
    assert home.get_state("pause") == "on"


async def test_missing_log_without_archive_becomes_gap(home, hass_storage, full_disk):
    await add_visit(home)
    await home.unload_entry()
    del hass_storage[LOG]
    await home.load_entry()
    assert LOG in home.entry.reason
    with full_disk():
        assert (await run_fix_flow(home, "store_mismatch", "recover"))["reason"] == "cannot_write"
    await run_fix_flow(home, "store_mismatch", "recover")
    await home.advance_by(minutes=3)
    log = await home.get_log()
    assert log["visits"] == []
    assert log["gaps"][0]["start"] == format_local_time(0)
    assert log["gaps"][0]["end"] >= format_local_time(get_timestamp("08:11"))


async def test_recovery_copies_files_until_next_erasure(
    home, backups, hass, hass_storage, tmp_path
):
    hass.config.config_dir = str(tmp_path)
    hass_storage[LOG] = deepcopy(backups[0][0][LOG])
    directory = tmp_path / ".storage"
    directory.mkdir()
    contents = {json.dumps(hass_storage[key]): key for key in (ARCHIVE, LOG)}
    for content, key in contents.items():
        (directory / key).write_text(content)
    await home.load_entry()
    await run_fix_flow(home, "store_mismatch", "recover")
    assert {path.read_text() for path in directory.glob("*.mismatched")} == contents.keys()
    await home.call_action("forget", start=get_timestamp("06:00"), end=get_timestamp("07:00"))
    assert list(directory.glob("*.mismatched")) == []


async def test_crash_between_archive_and_log_writes_is_no_mismatch(home, hass_storage, monkeypatch):
    write_archive = EntryStore._async_write_archive
    crash_states = []

    async def capture_files(storage, pending):
        log = deepcopy(hass_storage[LOG])
        await write_archive(storage, pending)
        crash_states.append({LOG: log, ARCHIVE: deepcopy(hass_storage[ARCHIVE])})

    monkeypatch.setattr(EntryStore, "_async_write_archive", capture_files)
    expected_visits = []
    while len(crash_states) < 2:
        await add_visit(home)
        if len(expected_visits) < len(crash_states):
            expected_visits.append(await home.get_visits())
    for files, expected in zip(list(crash_states), expected_visits, strict=True):
        await home.unload_entry()
        hass_storage.update(files)
        await home.load_entry()
        assert await home.get_visits() == expected


@pytest.mark.parametrize("case", ["older log", "older archive", "restarted log", "crash"])
async def test_format_2_files_are_compared_by_content(hass, hass_storage, case):
    fixture = load_fixture("format_2")
    entry_id = fixture["entry"]["entry_id"]
    hass_storage.update(fixture["files"])
    archive = hass_storage[f"{DOMAIN}.{entry_id}.archive"]
    log = hass_storage[f"{DOMAIN}.{entry_id}.log"]["data"]
    write_id = archive["data"].pop("write_id")
    tables = apply_delta(archive["data"], log)
    state = tables["state"]
    if case == "older log":
        tables["state"] = state | {"through": state["through"] + 86400}
        archive["data"] = tables
    elif case == "older archive":
        log["changed"]["state"]["correction_serial"] = state["correction_serial"] + 1
    elif case == "restarted log":
        log["has_archive"] = False
        log["removed"] = {}
        log["changed"] = {"state": state | {"began": state["through"]}}
    else:
        archive["data"] = tables
    archive["data"]["write_id"] = write_id
    load_log = EntryStore(hass, entry_id).async_load_log
    if case == "crash":
        assert (await load_log())["detections"].keys() == tables["detections"].keys()
    else:
        with pytest.raises(StorageLoadError, match="store_mismatch"):
            await load_log()


@pytest.mark.parametrize("action", ["someone_is_here", "alone_now", "relearn"])
async def test_action_raises_on_full_disk(home, full_disk, action):
    with full_disk(), pytest.raises(HomeAssistantError, match="could not be written"):
        await home.call_action(action)
    await home.block_till_done()


async def test_unsaved_correction_is_saved_when_space_is_free(home, hass_storage, full_disk):
    with full_disk(), pytest.raises(HomeAssistantError, match="could not be written"):
        await home.call_action(
            "add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30")
        )
    await home.advance_by(minutes=31)
    await home.crash(hass_storage)
    assert len(await home.get_visits()) == 1


async def test_calendar_and_card_return_error_on_full_disk(home, full_disk, hass_ws_client):
    visit = await home.call_action(
        "add_visit", start=get_timestamp("06:00"), end=get_timestamp("06:30")
    )
    client = await hass_ws_client(home.hass)
    data = {"device_id": home.device_id, "visit_id": visit["visit_id"], "origin": "card"}
    commands = [
        {
            "type": "call_service",
            "domain": DOMAIN,
            "service": "confirm_visit",
            "service_data": data,
        },
        {
            "type": "calendar/event/delete",
            "entity_id": home.get_entity_id("visits"),
            "uid": visit["visit_id"],
        },
    ]
    with full_disk():
        for command in commands:
            await client.send_json_auto_id(command)
            assert "could not be written" in (await client.receive_json())["error"]["message"]


@pytest.mark.parametrize(("paused", "expected"), [(True, "on"), (False, "off")])
async def test_pause_switch_raises_on_full_disk_and_holds_in_memory(
    home, hass_storage, full_disk, paused, expected
):
    await home.set_paused(not paused)
    with full_disk():
        with pytest.raises(HomeAssistantError, match="could not be written"):
            await home.set_paused(paused)
        await home.advance_by(minutes=3)
        assert home.get_state("pause") == expected
    await home.set_paused(paused)
    await home.crash(hass_storage)
    assert home.get_state("pause") == expected
