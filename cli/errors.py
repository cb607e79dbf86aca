"""Errors that the command reports without a traceback."""

from collections.abc import Iterable

_MAX_VALUE_LENGTH = 70


class InputError(Exception):
    """Invalid input. The message names its location, the cause and, if possible, the fix."""


def format_value(value: object) -> str:
    """Return the `repr` of a value from a file, truncated for use in a message."""
    text = repr(value)
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."


def format_values(values: Iterable[object]) -> str:
    """Return `values` as a comma-separated list for use in a message."""
    return ", ".join(map(format_value, values))
