"""Classifies a visitor's name as a carer's or somebody else's, from the visits under that name."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
import re
from typing import Final

from ..units import DAY
from ..visits.log import VisitLog
from ..visits.models import Visit
from .index import PlannedVisitIndex
from .models import PlannedVisit
from .overrides import OverrideIndex

NAME_HISTORY: Final = 56 * DAY
_VISITS_PER_NAME = 4
_MIN_RECENT_VISITS = 5
_MAX_RECENT_VISITS = 20
_MIN_NAMED_SHARE = 0.75

_Name = frozenset[str]
"""The case-folded words of a name."""


@dataclass(frozen=True, slots=True)
class NameClassifier:
    """Uses visit times and overrides but no outcomes, so that an error cannot reinforce itself."""

    index: PlannedVisitIndex
    overrides: OverrideIndex
    log: VisitLog

    def is_somebody_else(self, plan: PlannedVisit, visit: Visit) -> bool:
        """Return whether the names of `visit` show that it was not the carer for `plan`.

        A name with too little history counts as somebody else's if most recent planned visits
        were made under other names.
        """
        names = _get_names(visit)
        if not names or any(name <= _split_words(plan.summary) for name in names):
            return False
        since = max(visit.start - NAME_HISTORY, self.index.all[0].window_start)
        history = [v for v in reversed(self.log.get_visits(since, visit.start)) if v.id != visit.id]
        is_carer = [self._is_carer(name, history) for name in names]
        if visit.name and is_carer[0] is not None:
            return not is_carer[0]
        if True in is_carer or False in is_carer:
            return True not in is_carer
        recent = islice(filter(self._fits_a_plan, history), _MAX_RECENT_VISITS)
        has_other_name = [
            bool(others) and set(names).isdisjoint(others) for others in map(_get_names, recent)
        ]
        count = len(has_other_name)
        return count >= _MIN_RECENT_VISITS and sum(has_other_name) >= _MIN_NAMED_SHARE * count

    def _is_carer(self, name: _Name, history: Iterable[Visit]) -> bool | None:
        """Return whether `name` is a carer's, or None if `history` (newest first) cannot tell.

        A single visit at a planned time can be a coincidence, unless the user has assigned it.
        """
        visits = list(islice((v for v in history if name in _get_names(v)), _VISITS_PER_NAME))
        if visits and self.overrides.get_assigned_call_id(visits[0].id):
            return True
        fit_count = sum(map(self._fits_a_plan, visits))
        if 2 * fit_count < len(visits):
            return False
        return True if fit_count > 1 and 2 * fit_count > len(visits) else None

    def _fits_a_plan(self, visit: Visit) -> bool:
        """Return whether `visit` is assigned to a planned visit, or has the times of one."""
        overrides = self.overrides
        return overrides.get_assigned_call_id(visit.id) is not None or any(
            plan.window_start <= visit.start
            and visit.end_or_inf - visit.start <= plan.overrun_limit
            and not overrides.denies_attendance(plan.id)
            and not overrides.excludes(plan.id, visit.id)
            for plan in self.index.get_overlapping(visit.start, visit.start + 1)
        )


def _get_names(visit: Visit) -> list[_Name]:
    """Return the name that the user gave `visit`, followed by those from devices."""
    return [_split_words(name) for name in (visit.name, *visit.recognized_names) if name]


def _split_words(text: str) -> _Name:
    return frozenset(re.findall(r"\w+", text.casefold()) or [text])
