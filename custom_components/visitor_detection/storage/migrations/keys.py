"""Key renaming, shared by the migrations."""

from collections.abc import Mapping
from typing import Any


def rename_keys(data: Any, path: str, names: Mapping[str, str]) -> None:
    """Rename keys in place, from old to new `names`, in each dictionary at `path` within `data`.

    `path` is a dotted sequence of keys, in which `*` matches every item of a list or dictionary.
    The empty path is `data` itself. Missing keys and None values are skipped, because records omit
    the fields that have their default value.

    Example: `rename_keys(tables, "corrections.*.made", {"time": "timestamp"})`.
    """
    if data is None:
        return
    if not path:
        renamed = {names.get(key, key): value for key, value in data.items()}
        data.clear()
        data.update(renamed)
        return
    key, _, remaining_path = path.partition(".")
    if key != "*":
        rename_keys(data.get(key), remaining_path, names)
        return
    for child in data.values() if isinstance(data, dict) else data:
        rename_keys(child, remaining_path, names)
