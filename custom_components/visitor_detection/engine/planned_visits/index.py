"""The stored planned visits, indexed by time, id and matched visit."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from dataclasses import replace
import math
from operator import attrgetter

from ..detectors.base import Labels
from ..intervals import merge_intervals
from ..units import DAY, MINUTE, Interval
from .models import PlannedVisit
from .overrides import OverrideType

_LABEL_MARGIN = 15 * MINUTE
"""How far beyond its planned times a visit is likely to extend."""
_START = attrgetter("start")
# The id orders simultaneous planned visits independently of the order of insertion.
_SORT_KEY = attrgetter("start", "id")


class PlannedVisitIndex:
    """All past and upcoming planned visits. Every change goes through `put` or `remove`."""

    def __init__(self) -> None:
        self.all: list[PlannedVisit] = []
        self.by_id: dict[str, PlannedVisit] = {}
        self.pending: dict[str, PlannedVisit] = {}
        """The planned visits that have no outcome, by id."""
        self.by_visit_id: dict[str, PlannedVisit] = {}
        """The planned visit that each logged visit is matched to."""
        self.by_candidate_id: dict[str, PlannedVisit] = {}
        """The planned visit for which an ongoing visit may become a late match."""
        self.read_until: dict[str, float] = {}
        """For each source, the time of its latest snapshot."""
        self.configured_since: dict[str, float] = {}
        """For each source, the time at which it was configured."""
        self.erased_intervals: list[Interval] = []
        """The time ranges whose planned visits were erased and must not be imported again."""
        self.revision = 0
        """The number of changes so far."""
        self.dirty_range: Interval | None = None
        """The time range in which results may be out of date."""
        self._max_extent = 0.0

    def get_overlapping(self, start: float, end: float) -> list[PlannedVisit]:
        """Return the planned visits whose match window overlaps the range `start` to `end`."""
        first = bisect_left(self.all, start - self._max_extent, key=_START)
        last = bisect_left(self.all, end + self._max_extent, key=_START)
        return [
            plan
            for plan in self.all[first:last]
            if plan.window_start < end and start < plan.window_end
        ]

    def put(self, plan: PlannedVisit) -> PlannedVisit:
        """Add `plan` or replace the planned visit with its id, and return it."""
        previous = self.by_id.get(plan.id)
        if previous == plan:
            return plan
        if previous is not None:
            self.remove(previous)
        insort(self.all, plan, key=_SORT_KEY)
        self.by_id[plan.id] = plan
        if not plan.is_decided:
            self.pending[plan.id] = plan
        self.by_visit_id.update(dict.fromkeys(plan.result.visit_ids, plan))
        if plan.result.candidate_visit_id is not None:
            self.by_candidate_id[plan.result.candidate_visit_id] = plan
        self._max_extent = max(self._max_extent, plan.duration + plan.grace_period)
        self.revision += 1
        return plan

    def remove(self, plan: PlannedVisit) -> None:
        """Remove the planned visit with the id of `plan`."""
        plan = self.by_id.pop(plan.id)
        del self.all[bisect_left(self.all, _SORT_KEY(plan), key=_SORT_KEY)]
        self.pending.pop(plan.id, None)
        for index in (self.by_visit_id, self.by_candidate_id):
            for visit_id in (*plan.result.visit_ids, plan.result.candidate_visit_id or ""):
                # Another planned visit may have taken the visit over already.
                if index.get(visit_id) is plan:
                    del index[visit_id]
        self.revision += 1

    def add_labels(self, labels: Labels, since: float) -> Labels:
        """Return `labels` with the planned times and the `CAME` overrides after `since`."""
        plans = self.get_overlapping(since, math.inf)
        confirmed = (
            interval
            for plan in plans
            if plan.result.override is OverrideType.CAME
            for interval in plan.result.intervals
        )
        planned = [
            (plan.start - _LABEL_MARGIN, plan.end + _LABEL_MARGIN)
            for plan in plans
            if not (plan.all_day or plan.withdrawn)
        ]
        visitor_intervals = tuple(sorted({*labels.visitor, *confirmed}))
        return replace(labels, visitor=visitor_intervals, planned=tuple(merge_intervals(planned)))

    def mark_dirty(self, start: float, end: float) -> None:
        """Extend `dirty_range` to include the range `start` to `end`."""
        first, last = self.dirty_range or (math.inf, -math.inf)
        self.dirty_range = (min(first, start), max(last, end))

    def set_sources(self, sources: Iterable[str], now: float) -> None:
        """Set the configured sources, and withdraw the upcoming visits of any other source."""
        read_until = {source: self.read_until.get(source, now) for source in sources}
        self.configured_since = {
            source: self.configured_since.get(source, 0.0) if source in self.read_until else now
            for source in read_until
        }
        self.read_until = read_until
        for plan in list(self.pending.values()):
            if plan.source not in read_until:
                self.handle_absence(plan, now)

    def record_reading(self, source: str, now: float) -> None:
        """Record a snapshot of `source`. Afterwards `read_until` exceeds `configured_since`."""
        self.read_until[source] = max(math.nextafter(self.read_until[source], math.inf), now)

    def handle_absence(self, plan: PlannedVisit, now: float) -> None:
        """Handle `plan` missing from its source.

        Feeds drop past events and calendar groups skip unavailable members, so absence only
        withdraws a visit that has not ended and has no event or matched visit since its start.
        """
        is_under_way = plan.start <= now and (plan.is_published or plan.result.visit_ids)
        if not self._transfer_to_duplicate(plan) and now < plan.end and not is_under_way:
            self.withdraw(plan)

    def withdraw(self, plan: PlannedVisit) -> None:
        """Cancel `plan` on behalf of its source. It is removed unless it has been published."""
        if self._transfer_to_duplicate(plan):
            return
        self.mark_dirty(plan.window_start, plan.window_end)
        if plan.is_published:
            self.put(replace(plan, withdrawn=True))
        else:
            self.remove(plan)

    def _transfer_to_duplicate(self, plan: PlannedVisit) -> bool:
        """Make another source that lists `plan` its owner. Return whether there is one."""
        sources = [source for source in plan.duplicate_sources if source in self.read_until]
        if sources:
            source, *others = sources
            self.put(
                replace(
                    plan, fixed_id=plan.id, source=source, duplicate_sources=tuple(others), uid=""
                )
            )
        return bool(sources)

    def erase_range(
        self, start: float, end: float, visit_ids: Iterable[str], now: float
    ) -> set[str]:
        """Erase the published planned visits that overlap the range or match one of `visit_ids`.

        Unpublished ones only lose their sensor data. Return the ids of the erased ones.
        """
        affected = self.get_overlapping(start, end)
        affected += filter(None, map(self.by_visit_id.get, visit_ids))
        erased = {}
        for plan in {plan.id: plan for plan in affected}.values():
            if plan.is_published:
                self.remove(plan)
                erased[plan.id] = (plan.start, plan.end)
            else:
                self.put(plan.reset())
        for plan in self.get_overlapping(start - DAY, math.inf):
            if plan.evidence is not None:
                self.put(replace(plan, evidence=plan.evidence.erase_range(start, end)))
        past = [(start, min(end, now))] if start < now else []
        self.erased_intervals = merge_intervals([*self.erased_intervals, *past, *erased.values()])
        self.mark_dirty(start, end)
        return set(erased)

    def handle_clock_rollback(self, now: float) -> None:
        """Reset everything that was evaluated after `now` by a clock that ran ahead."""
        for times in (self.read_until, self.configured_since):
            times.update({source: min(time, now) for source, time in times.items()})
        for plan in self.get_overlapping(now, math.inf):
            evaluation_time = plan.evidence.time if plan.evidence else 0.0
            if max(plan.delivery.first_outcome_time or 0.0, evaluation_time) > now:
                self.put(plan.reset())
        self.mark_dirty(now, math.inf)
