"""Base class for the persistent state of the filters."""

from dataclasses import dataclass, fields
from typing import ClassVar

from ..serialization import load_record, serialize_state
from ..units import JsonObject


@dataclass(slots=True)
class PersistentState:
    """A dataclass whose fields are numbers, flat lists or other `PersistentState` objects."""

    TIME_FIELDS: ClassVar[tuple[str, ...]] = ()
    """The fields that hold a timestamp (0 if unset) or a list of timestamps."""

    def serialize(self) -> JsonObject:
        return serialize_state(self)

    def restore(self, stored: JsonObject) -> None:
        """Set the fields from `stored`, in place. A missing field gets its default."""
        loaded = load_record(type(self), stored)
        for field in fields(self):
            setattr(self, field.name, getattr(loaded, field.name))

    def erase_range(self, start: float, end: float, replacement: float) -> None:
        """Erase the timestamps in [start, end].

        They are removed from lists, and a scalar field is set to `replacement`.
        """
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, PersistentState):
                value.erase_range(start, end, replacement)
            elif field.name not in self.TIME_FIELDS:
                continue
            elif isinstance(value, list):
                value[:] = [time for time in value if not start <= time <= end]
            elif value and start <= value <= end:
                setattr(self, field.name, replacement)
