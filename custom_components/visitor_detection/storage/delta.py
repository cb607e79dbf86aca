"""The difference between two versions of the log's tables, as stored in the `.log` file."""

from ..engine.tables import Tables
from ..engine.units import JsonObject


def compute_delta(base: Tables, tables: Tables) -> JsonObject:
    """Return the records of `tables` that differ from `base`, and the removed keys, by table."""
    changed = {}
    removed = {}
    for name, table in tables.items():
        old = base.get(name, {})
        changed[name] = {
            key: record
            for key, record in table.items()
            if key not in old or (old[key] is not record and old[key] != record)
        }
        removed[name] = list(old.keys() - table.keys())
    return {"changed": changed, "removed": removed}


def apply_delta(base: Tables, delta: JsonObject) -> Tables:
    """Return new tables with `delta` applied to `base`. Applying it twice changes nothing."""
    changed = delta["changed"]
    tables = {name: base.get(name, {}) | changed.get(name, {}) for name in base | changed}
    for name, keys in delta["removed"].items():
        for key in keys:
            tables[name].pop(key, None)
    return tables


def count_delta_rows(delta: JsonObject) -> int:
    """Return the number of changed and removed records, excluding the `state` table."""
    parts = (delta["changed"], delta["removed"])
    return sum(len(rows) for part in parts for name, rows in part.items() if name != "state")
