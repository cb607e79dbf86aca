"""Every field that release 2.0 stored must reach the engine through the migrations and loaders.

Loaders skip unknown keys, so a round trip cannot detect a field that a migration fails to rename.
This is a mutation test instead: it changes one field of a fixture at a time, loads the result,
and requires the engine's in-memory state to differ. It depends on no current key or class name.
"""

from collections import deque
from contextlib import contextmanager
from enum import Enum
from functools import partial
from hashlib import blake2s
import re

from homeassistant.helpers.json import json_bytes
from homeassistant.util.json import json_loads
import numpy as np
import pytest

from custom_components.visitor_detection.config.options import read_layout, read_settings
from custom_components.visitor_detection.engine.engine import Engine
from custom_components.visitor_detection.engine.tables import load_repository
from custom_components.visitor_detection.storage.file import StorageLoadError
from custom_components.visitor_detection.storage.store import EntryStore

from .test_format_2 import load_fixture

pytestmark = pytest.mark.slow

FIXTURE_NAMES = ("format_2_couple", "format_2")
DISCARDED_FIELDS = {
    r"learning/detector/clock/(moved|pause|judged_until)": "only scheduled the next update",
    r"learning/detector/ticker/open/(onset_rooms|latched|moved_in|lone)": (
        "is computed again from the half-built frame's input, as test_detector_migration.py checks"
    ),
    r"learning/detector/ticker/open/entrance": "only applies with a door event",
    r"learning/detector/trail/end": "is the end of the stored frames",
    r"learning/hours/has_latest": "follows from the start of the last stored hour",
    r"learning/sensitivity": "a change of it finalizes the log, and so does every upgrade",
    r"log/plans/\*/last_outcome": "is derived again; see test_last_outcomes_survive_the_migration",
    r"log/plans/\*/signs/by_door": "fed a rule on door faults that no longer exists",
    r"log/plans/\*/signs/faint": "is read with a matched visit, which this fixture row lacks",
    r"\w+/write_id": "only verifies a write",
}
"""Patterns of the field paths that are not loaded on purpose, each with the reason."""
PASSTHROUGH_ATTRIBUTES = {"serialized", "unknown_records"}
"""Attributes that keep raw stored data for a later version. A value there has not been loaded."""


def is_discarded(path):
    return any(re.fullmatch(pattern, path) for pattern in DISCARDED_FIELDS)


def iterate_fields(container, path):
    """Yield `(path, container, key)` for each scalar or empty value under `container`.

    List indexes and record ids appear as `*` in the path, so a path names a field of all records.
    """
    for key in list(container) if isinstance(container, dict) else range(len(container)):
        name = key if re.fullmatch(r"[a-z_]+", str(key)) else "*"
        value = container[key]
        if value and isinstance(value, dict | list):
            yield from iterate_fields(value, f"{path}/{name}")
        else:
            yield f"{path}/{name}", container, key


def group_fields(fixture):
    """Return the `(container, key)` pairs of the fixture's files by field path.

    The changed records in `.log` are grouped with those in `.archive`, which they override.
    """
    fields = {}
    for storage_key, file in fixture["files"].items():
        for path, container, key in iterate_fields(file["data"], storage_key.rpartition(".")[2]):
            merged_path = re.sub(r"^(archive|log/changed|log)/", "log/", path)
            fields.setdefault(merged_path, []).append((container, key))
    return fields


def mutate_value(value, source_key):
    """Return another value of the same type. An empty collection gets an item for `source_key`."""
    match value:
        case bool():
            return not value
        case int() | float():
            return value + 1
        case str():
            return f"1{value}"
        case list():
            return [source_key]
        case dict():
            return {source_key: 1}
    return 1


@contextmanager
def mutate_fields(fields, source_key):
    """Mutate the `(container, key)` pairs in `fields`, and restore them on exit."""
    originals = [container[key] for container, key in fields]
    for container, key in fields:
        container[key] = mutate_value(container[key], source_key)
    yield
    for (container, key), original in zip(fields, originals, strict=True):
        container[key] = original


def hash_state(root):
    """Return a digest of all data that is reachable from `root`."""
    digest = blake2s()
    visited = {}
    stack = [root]
    while stack:
        value = stack.pop()
        if value is None or isinstance(value, int | float | str | bytes | bytearray | Enum):
            digest.update(repr(value).encode())
        elif isinstance(value, np.ndarray | np.generic):
            digest.update(value.tobytes())
        elif id(value) not in visited and not callable(value):
            visited[id(value)] = value
            children = get_children(value)
            digest.update(f"[{len(children)}".encode())
            stack += children
    return digest.digest()


def get_children(value):
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | deque | set | frozenset):
        return list(value)
    slots = [name for cls in type(value).__mro__ for name in getattr(cls, "__slots__", ())]
    names = sorted({*slots, *getattr(value, "__dict__", ())} - PASSTHROUGH_ATTRIBUTES)
    return [getattr(value, name, None) for name in names]


@pytest.fixture
def load_state(hass, hass_storage):
    """Return a function that loads a fixture and hashes the engine, or gives None if it fails."""

    hass.loop.set_debug(False)  # Debug mode records a stack trace for each executor job.

    async def load(fixture):
        hass_storage.clear()
        hass_storage.update(json_loads(json_bytes(fixture["files"])))
        options = fixture["entry"]["options"]
        create = partial(Engine, read_layout(options), read_settings(options), fixture["now"])
        try:
            return hash_state(
                await EntryStore(hass, fixture["entry"]["entry_id"]).async_load(create)
            )
        except StorageLoadError:
            return None

    return load


@pytest.mark.parametrize("part", ["log", "learning"])
async def test_every_stored_field_affects_loaded_engine(load_state, part):
    loaded_paths = set()
    ignored_paths = set()
    for name in FIXTURE_NAMES:
        fixture = load_fixture(name)
        if part == "log":  # It loads much faster without the model.
            del fixture["files"][f"visitor_detection.{fixture['entry']['entry_id']}.learning"]
        source_key = fixture["entry"]["options"]["rooms"][0]["sensors"][0]
        baseline = await load_state(fixture)
        assert baseline is not None
        for path, fields in group_fields(fixture).items():
            if path.startswith(part) and path not in loaded_paths:
                with mutate_fields(fields, source_key):
                    is_loaded = await load_state(fixture) != baseline
                (loaded_paths if is_loaded else ignored_paths).add(path)
        assert await load_state(fixture) == baseline

    assert loaded_paths
    # A collection that is empty in one file counts as loaded if its items in another file are.
    lost_paths = [
        path
        for path in sorted(ignored_paths)
        if not any(f"{loaded}/".startswith(f"{path}/") for loaded in loaded_paths)
        and not is_discarded(path)
    ]
    assert not lost_paths, "Stored fields that are not loaded:\n" + "\n".join(lost_paths)
    assert not list(filter(is_discarded, loaded_paths))


@pytest.mark.parametrize("name", FIXTURE_NAMES)
async def test_last_outcomes_survive_migration(hass, hass_storage, name):
    fixture = load_fixture(name)
    entry_id = fixture["entry"]["entry_id"]
    hass_storage.update(fixture["files"])
    archive, log = (
        fixture["files"][f"visitor_detection.{entry_id}.{suffix}"]["data"]
        for suffix in ("archive", "log")
    )
    expected = {
        call_id: record["last_outcome"]
        for call_id, record in (archive["plans"] | log["changed"]["plans"]).items()
        if "last_outcome" in record
    }
    index = load_repository(await EntryStore(hass, entry_id).async_load_log()).planned_visits
    assert expected
    assert {call_id: index.by_id[call_id].result.outcome for call_id in expected} == expected


async def test_unknown_fields_do_not_affect_loaded_engine(load_state):
    """The negative control: if raw data reached the hash, the test above could not fail."""
    baseline = await load_state(load_fixture("format_2_couple"))
    fixture = load_fixture("format_2_couple")
    fields = group_fields(fixture)
    for path in (
        "log/state/began",
        "log/detections/*/id",
        "log/corrections/*/made/time",
        "log/plans/*/start",
        "learning/time",
        "learning/signals/sources/*/hold",
    ):
        for container, _ in fields[path]:
            container["unknown_field"] = 1
    assert await load_state(fixture) == baseline
