"""Time units and shared type aliases. All times are seconds since the Unix epoch."""

from typing import Any, Final

MINUTE: Final = 60
HOUR: Final = 3600
DAY: Final = 86400

Interval = tuple[float, float]
"""A start and an end time."""
JsonObject = dict[str, Any]
"""JSON data that shares no mutable value with the object that it was serialized from."""
