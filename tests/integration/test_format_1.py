"""Every release must load all data of storage format 1.

Release 1.0 wrote the fixtures from a simulated home. Never edit or regenerate them.
"""

from copy import deepcopy
import json
from pathlib import Path

import pytest

from .harness import ENTRY_ID, get_timestamp

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
SENSOR_KEYS = ("last_visit", "visits_week", "company_week", "multiscale_entropy", "threshold")
METHODS = ("auto", "entropy", "svm")


def round_totals(states):
    """Return `states` with the hour totals in whole minutes. Release 1.0 did not round them."""
    return {
        key: round(60 * float(state)) if key.startswith("company_") else state
        for key, state in states.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
async def test_format_1_fixture_loads_completely(harness, hass_storage, method):
    path = FIXTURE_DIRECTORY / f"format_1_{method}.json"
    fixture = json.loads(path.read_text())
    assert [file["version"] for file in fixture["files"].values()] == [1, 1, 1]
    hass_storage.update(deepcopy(fixture["files"]))
    harness.set_time(fixture["now"])
    for entity_id, state in fixture["states"].items():
        harness.set_state(entity_id, state)

    # Release 1.0 counted all of any visit that overlapped a planned visit as planned care.
    for plan in fixture["log"]["planned_visits"]:
        del plan["message"], plan["end"], plan["duration"]
    for visit in fixture["log"]["visits"]:
        del visit["planned"]

    async def read_log():
        """Return the log, limited to the keys that release 1.0 returned."""
        log = await harness.get_log()
        return {
            name: [
                {key: new[key] for key in old} if isinstance(old, dict) else new
                for old, new in zip(expected_items, log[name], strict=True)
            ]
            for name, expected_items in fixture["log"].items()
        }

    await harness.set_up(**fixture["options"])
    assert await read_log() == fixture["log"]
    # A detector that cannot load its old state has no recorder to retrain from in this test.
    expected_statuses = {fixture["shown"].pop("status"), *["learning"] * (method == "auto")}
    assert harness.get_state("status") in expected_statuses
    states = {key: harness.get_state(key) for key in SENSOR_KEYS}
    assert round_totals(states) == round_totals(fixture["shown"])
    assert [hass_storage[key]["version"] for key in fixture["files"]] == [3, 3, 3]
    await harness.crash(hass_storage)
    assert (await read_log(), harness.events) == (fixture["log"], [])

    added = next(v for v in fixture["log"]["visits"] if v["source"] == "added")
    await harness.call_action("reject_visit", visit_id=added["visit_id"])
    await harness.call_action("restore_visit", visit_id=added["visit_id"])
    assert await read_log() == fixture["log"]
    await harness.advance_by(hours=2, step=600)
    assert harness.get_state("status") in expected_statuses


async def test_format_1_corrections_and_pauses_are_migrated(harness, fake_detector, hass_storage):
    evidence = [True, 0.9, False, ["the door opened at the start", "hall busy"], True]
    visits = [
        ["a-1", get_timestamp("05:00"), get_timestamp("05:30"), "confirmed", *evidence],
        ["b-2", get_timestamp("07:00"), None, "confirmed", *evidence],
    ]
    alone_intervals = [
        [get_timestamp("05:30"), get_timestamp("05:30")],
        [get_timestamp("06:00"), get_timestamp("06:20")],
    ]
    row_lists = {
        "visits": visits,
        "alone": alone_intervals,
        "blackouts": [[1, 2]],
        "gaps": [],
        "plans": [],
    }
    state = {
        "paused_since": None,
        "began": 1,
        "through": get_timestamp("08:00"),
        "sealed": 0,
        "serial": 2,
    }
    state |= {"vouched_at": get_timestamp("07:50"), "plans_read_until": {}}
    key = f"visitor_detection.{ENTRY_ID}.log"
    data = {"state": state, "added": row_lists, "removed": {name: [] for name in row_lists}}
    hass_storage[key] = {"version": 1, "key": key, "data": data | {"has_archive": False}}
    fake_detector.set_candidates(
        (get_timestamp("06:00"), get_timestamp("06:20")),
        (get_timestamp("07:00"), get_timestamp("08:01")),
    )
    await harness.set_up()
    await harness.advance_by(minutes=3)

    assert [(v["visit_id"], v["source"], v["reasons"]) for v in await harness.get_visits()] == [
        ("a-1", "confirmed", evidence[3]),
        ("b-2", "confirmed", evidence[3][:1]),
    ]
    assert (harness.event_types, fake_detector.labels.alone) == (
        ["visit_ended"],
        tuple(map(tuple, alone_intervals)),
    )
    assert harness.entry.runtime_data.manager.engine.queries.get_excluded_intervals(0, 9) == [
        (1, 2)
    ]
