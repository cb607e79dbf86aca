"""User overrides of planned visits. Like a correction, an override is undone but never edited."""

from dataclasses import dataclass
from enum import StrEnum

from ..serialization import Record
from ..visits.corrections import AuditInfo


class OverrideType(StrEnum):
    """The type of a user's override."""

    CAME = "came"
    DID_NOT_COME = "did_not_come"
    CANCELLED = "cancelled"
    THIS_VISIT = "this_visit"
    NOT_THIS_VISIT = "not_this_visit"
    DONT_KNOW = "dont_know"
    """Closes the question, and leaves the outcome to the sensors."""


@dataclass(frozen=True)
class Override(Record):
    """One override. `start` and `end` are those of the planned visit, for erasure by time."""

    id: str
    kind: OverrideType
    created: AuditInfo
    call_id: str
    start: float
    end: float
    visit_id: str | None = None
    note: str | None = None
    undone: AuditInfo | None = None


class OverrideIndex:
    """All overrides in order of creation, indexed by planned visit and by logged visit."""

    def __init__(self) -> None:
        self.all: dict[str, Override] = {}
        self._by_call_id: dict[str, dict[str, Override]] = {}
        self._by_visit_id: dict[str | None, dict[str, Override]] = {}

    def put(self, override: Override) -> None:
        """Add `override`, or replace the one with its id."""
        self.all[override.id] = override
        self._by_call_id.setdefault(override.call_id, {})[override.id] = override
        self._by_visit_id.setdefault(override.visit_id, {})[override.id] = override

    def remove(self, override: Override) -> None:
        """Remove `override` without a trace."""
        del self.all[override.id]
        del self._by_call_id[override.call_id][override.id]
        del self._by_visit_id[override.visit_id][override.id]

    def get_history(self, call_id: str) -> list[Override]:
        """Return all overrides of a planned visit, including undone ones."""
        return list(self._by_call_id.get(call_id, {}).values())

    def get_active(self, call_id: str) -> list[Override]:
        """Return the overrides of a planned visit that have not been undone."""
        return [override for override in self.get_history(call_id) if not override.undone]

    def get_effective(self, call_id: str) -> Override | None:
        """Return the latest active override that determines the outcome or the matched visit."""
        for override in reversed(self.get_active(call_id)):
            if override.kind is OverrideType.THIS_VISIT:
                is_current = self.get_assigned_call_id(override.visit_id or "") == call_id
                return override if is_current else None
            if override.kind is not OverrideType.NOT_THIS_VISIT:
                return None if override.kind is OverrideType.DONT_KNOW else override
        return None

    def get_effective_type(self, call_id: str) -> OverrideType | None:
        """Return the type of the effective override."""
        override = self.get_effective(call_id)
        return override.kind if override else None

    def get_assigned_call_id(self, visit_id: str) -> str | None:
        """Return the planned visit to which the latest unreplaced `THIS_VISIT` assigns a visit."""
        for override in reversed(self._by_visit_id.get(visit_id, {}).values()):
            if override.kind is OverrideType.THIS_VISIT and not override.undone:
                active = self.get_active(override.call_id)
                if all(
                    later.kind is OverrideType.NOT_THIS_VISIT and later.visit_id != visit_id
                    for later in active[active.index(override) + 1 :]
                ):
                    return override.call_id
        return None

    def excludes(self, call_id: str, visit_id: str) -> bool:
        """Return whether the latest override for this pair is `NOT_THIS_VISIT`."""
        kinds = [
            override.kind for override in self.get_active(call_id) if override.visit_id == visit_id
        ]
        return kinds[-1:] == [OverrideType.NOT_THIS_VISIT]

    def denies_attendance(self, call_id: str) -> bool:
        """Return whether the effective override says that the planned visit did not take place."""
        return self.get_effective_type(call_id) in (
            OverrideType.CANCELLED,
            OverrideType.DID_NOT_COME,
        )
