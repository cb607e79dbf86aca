"""Reconciles the detector's visit candidates with the stored detections, keeping their ids."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
import math

from ..detectors.base import DetectorResult, VisitCandidate
from ..intervals import clip_intervals, merge_intervals, sum_durations
from ..reasons import Reason, ReasonCode
from ..units import HOUR, MINUTE, Interval
from .coverage import Coverage
from .models import Detection, DetectionIndex

_TIME_TOLERANCE = MINUTE
_RATIO_CODES = (ReasonCode.MORE_MOVEMENT, ReasonCode.MORE_ACTIVITY, ReasonCode.TEXT)
_OBSERVATION_CODES = (
    ReasonCode.ROOMS_TOGETHER,
    ReasonCode.RESIDENT_AWAY,
    ReasonCode.PEOPLE_COUNTED,
    ReasonCode.KNOWN_VISITOR,
)
_ARRIVAL_CODES = (ReasonCode.UNLOCKED_BY, ReasonCode.RANG)
_DOOR_CODES = (ReasonCode.DOOR_AT_START, ReasonCode.DOOR_AT_BOTH_ENDS)


def retime_candidate(candidate: VisitCandidate, start: float, end: float | None) -> VisitCandidate:
    """Return `candidate` with the times `start` and `end`.

    Observations remain valid for a longer interval, classifications for a shorter one, and ratios
    for neither. Evidence of the arrival remains valid while the start is unchanged.
    """
    if (start, end) == (candidate.start, candidate.end):
        return candidate
    end_or_inf = math.inf if end is None else end
    start_shift = start - candidate.start
    is_superset = (
        start_shift <= _TIME_TOLERANCE and end_or_inf >= candidate.end_or_inf - _TIME_TOLERANCE
    )
    is_subset = (
        start_shift >= -_TIME_TOLERANCE and end_or_inf <= candidate.end_or_inf + _TIME_TOLERANCE
    )
    has_same_start = abs(start_shift) <= _TIME_TOLERANCE
    has_same_times = is_superset and is_subset
    reasons = []
    for reason in candidate.reasons:
        if has_same_times:
            reasons.append(reason)
        elif reason.code in _DOOR_CODES + _ARRIVAL_CODES:
            if has_same_start:
                is_door = reason.code in _DOOR_CODES
                reasons.append(Reason(ReasonCode.DOOR_AT_START) if is_door else reason)
        elif reason.code not in _RATIO_CODES and (
            is_superset if reason.code in _OBSERVATION_CODES else is_subset
        ):
            reasons.append(reason)
    return VisitCandidate(
        start,
        end,
        candidate.door_confirmed and has_same_times,
        candidate.confidence if is_subset else None,
        candidate.multiple_visitors and is_superset,
        tuple(reasons),
    )


DOOR_MARGIN = 2 * MINUTE
"""A door opening within this time of an arrival or a departure is attributed to it."""
DEPARTURE_DELAY = 5 * MINUTE
"""How long after a door opening it is accepted as a departure."""
MIN_NEW_VISIT_DURATION = 20 * MINUTE
"""How long an overruled candidate must continue after a door opening to start a new visit."""
MAX_BRIDGED_GAP = 2 * HOUR
"""The longest coverage gap across which an ongoing visit is continued."""
REDETECTION_TIMEOUT = 45 * MINUTE
"""How long after a gap a continued visit waits for a new candidate or a door opening."""
_MAX_DEPARTURE_AGE = 15 * MINUTE
_MIN_LEADING_PART_DURATION = 2 * HOUR


@dataclass(slots=True)
class DetectionReconciler:
    """Updates `detections` from one detector result.

    A detection keeps its id while a candidate overlaps it. The detector can move its times, but
    cannot merge it with another, and can reopen it only if nobody can have arrived since its end.

    `openings` are the sorted door opening times, and `denials` the sorted times at which the user
    stated that no visitor was present.
    """

    detections: DetectionIndex
    coverage: Coverage
    openings: Sequence[float]
    denials: Sequence[float]

    def reconcile(self, result: DetectorResult) -> None:
        """Apply a result of the running detector to the detections that are not finalized."""
        detections = self.detections
        coverage = self.coverage
        finalized_until = max(result.revisable_from, detections.finalized_until)
        revisable = [
            detection
            for detection in detections.get_overlapping(finalized_until, math.inf)
            if detection.is_ongoing or not detection.pinned
        ]
        candidates = [
            part
            for candidate in self._split_at_detections(result.candidates, revisable)
            for part in self._split_at_denials(candidate)
        ]
        if (ongoing := detections.ongoing) is not None:
            candidates = self._keep_ongoing_intact(ongoing, candidates, finalized_until)
        is_continued = _is_last_ongoing(candidates) and not _is_last_ongoing(result.candidates)
        present: bool | None = result.present or is_continued
        if not present and coverage.monitored_until < coverage.processed_until:
            # During a gap, a negative result is no evidence that the visitor has left.
            present = None
        for detection in self._update_detections(revisable, candidates, finalized_until, present):
            if detection.is_ongoing and detection.candidate.start < finalized_until:
                detections.close_ongoing(min(finalized_until, coverage.monitored_until))
            else:
                detections.remove(detection)
        updated = detections.by_id.get(ongoing.id) if ongoing else None
        if updated and updated.merge_until:
            detections.finalized_until = max(detections.finalized_until, updated.candidate.end or 0)

    def add_missed(self, found: list[Detection], monitored: list[Interval]) -> None:
        """Add what a backfill `found` outside the `monitored` intervals. Change no detection."""
        candidates = [detection.candidate for detection in found]
        self._update_detections([], candidates, 0.0, _is_present(found), monitored)

    def replace_range(
        self, found: list[Detection], reprocessed: Coverage, protected_ids: Container[str]
    ) -> None:
        """Replace the detections in the time that `reprocessed` covers with those `found`.

        A detection that is found again keeps its id, and any other is withdrawn. Ongoing and
        pinned detections, and those in `protected_ids`, are not changed.
        """

        def is_revisable(detection: Detection) -> bool:
            start = detection.candidate.start
            end = detection.candidate.end_or_inf
            if (
                detection.pinned
                or detection.id in protected_ids
                or end > reprocessed.processed_until
            ):
                return False
            return 2 * sum_durations(reprocessed.get_gaps(start, end)) < end - start

        in_range = self.detections.get_overlapping(
            reprocessed.start_time, reprocessed.processed_until
        )
        revisable = list(filter(is_revisable, in_range))
        candidates = self._split_at_detections([item.candidate for item in found], revisable)
        for detection in self._update_detections(revisable, candidates, 0.0, _is_present(found)):
            self.detections.withdraw(detection)

    def _update_detections(
        self,
        revisable: list[Detection],
        candidates: list[VisitCandidate],
        finalized_until: float,
        present: bool | None,
        excluded: Sequence[Interval] = (),
    ) -> list[Detection]:
        """Assign each candidate to the detection in `revisable` that it overlaps, or to a new one.

        The time in `excluded`, in invalid intervals and in other detections is left out of the
        candidates. `present` is None if it is unknown. Return the detections that got no candidate.
        """
        unassigned = {detection.id: detection for detection in revisable}
        parts = []
        for candidate in candidates:
            bounds = (candidate.start, candidate.end_or_inf)
            nearby = self.detections.get_overlapping(*bounds)
            blocked = [
                (detection.candidate.start, detection.candidate.end_or_inf)
                for detection in nearby
                if detection.id not in unassigned
            ]
            blocked += self.coverage.get_invalid_intervals(*bounds) + clip_intervals(
                list(excluded), *bounds
            )
            existing = [detection.candidate for detection in nearby if detection.id in unassigned]
            parts += self._subtract_blocked(candidate, merge_intervals(blocked), existing)
        for part, next_part in zip_longest(parts, parts[1:]):
            owners = (item for item in unassigned.values() if _inherits_id(item, part, next_part))
            if owner := next(owners, None):
                self._update_detection(unassigned.pop(owner.id), part, present)
            elif part.end_or_inf > finalized_until and (present or part.end is not None):
                self._add_detection(part)
        return list(unassigned.values())

    def _add_detection(self, candidate: VisitCandidate) -> None:
        """Store `candidate`, under the id of a withdrawn detection if it overlaps one."""
        detections = self.detections
        withdrawn = detections.get_withdrawn(candidate.start, candidate.end_or_inf)
        detection_id = withdrawn[0].id if withdrawn else detections.generate_id(candidate.start)
        detections.put(Detection(detection_id, candidate))

    def _update_detection(
        self, detection: Detection, candidate: VisitCandidate, present: bool | None
    ) -> None:
        """Store `candidate` in `detection`, with a provisional end if the visitor seems gone."""
        provisional_end = None
        if candidate.end is None and not present:
            provisional_end = detection.effective_candidate.end
            if provisional_end is None and present is not None:
                now = self.coverage.processed_until
                provisional_end = self._find_departure(candidate.start, now) or now
        if provisional_end is not None and provisional_end <= candidate.start:
            provisional_end = candidate.start + 1
        if (candidate, provisional_end) == (detection.candidate, detection.provisional_end):
            return
        first_start = detection.first_start
        if first_start is None and candidate.start < detection.candidate.start:
            first_start = detection.candidate.start
        self.detections.put(
            replace(
                detection,
                candidate=candidate,
                provisional_end=provisional_end,
                first_start=first_start,
            )
        )

    def _get_last_opening(self, time: float) -> float:
        """Return the last door opening at or before `time`, or negative infinity."""
        index = bisect_right(self.openings, time)
        return self.openings[index - 1] if index else -math.inf

    def _get_next_opening(self, time: float) -> float:
        """Return the first door opening after `time`, or infinity."""
        index = bisect_right(self.openings, time)
        return self.openings[index] if index < len(self.openings) else math.inf

    def _find_departure(self, start: float, time: float) -> float | None:
        """Return a door opening shortly before `time`, unless it is the arrival at `start`."""
        opening = self._get_last_opening(time)
        return opening if opening > max(start + DOOR_MARGIN, time - _MAX_DEPARTURE_AGE) else None

    def _find_new_arrival(self, after: float, end: float) -> float | None:
        """Return the next door opening, if a candidate up to `end` continued long enough."""
        opening = self._get_next_opening(after + DOOR_MARGIN)
        is_new_visit = opening + MIN_NEW_VISIT_DURATION < min(end, self.coverage.processed_until)
        return opening if is_new_visit else None

    def _split_at_detections(
        self, candidates: Sequence[VisitCandidate], revisable: list[Detection]
    ) -> list[VisitCandidate]:
        """Split each candidate that would merge a detection in `revisable` with a later visit.

        While the candidate is open, the ended detections stay as they are. Once it has ended, each
        detection extends to the start of the next.
        """
        parts: list[VisitCandidate] = []
        for candidate in candidates:
            logged = [item.candidate for item in revisable if _overlaps(candidate, item.candidate)]
            if parts:
                logged = [item for item in logged if not _overlaps(parts[-1], item)]
            if candidate.end is not None:
                starts = [candidate.start, *(item.start for item in logged[1:])]
                bounds = pairwise([*starts, candidate.end])
                parts += [retime_candidate(candidate, start, end) for start, end in bounds]
                continue
            arrival = self._find_possible_arrival(logged[-1].end) if logged else None
            if arrival is not None:
                parts += [*logged, retime_candidate(candidate, arrival, None)]
            elif len(logged) > 1:
                parts += [*logged[:-1], retime_candidate(candidate, logged[-1].start, None)]
            else:
                parts.append(candidate)
        return parts

    def _find_possible_arrival(self, end: float | None) -> float | None:
        """Return when another visitor may have arrived since `end`, or None if nobody can have."""
        if end is None:
            return None
        now = self.coverage.processed_until
        if (opening := self._get_last_opening(now)) > end + DOOR_MARGIN:
            return opening
        return None if all(level.doors for level in self.coverage.get_levels(end, now)) else end

    def _split_at_denials(self, candidate: VisitCandidate) -> list[VisitCandidate]:
        """Split `candidate` at the first new arrival after each denial in it."""
        start = candidate.start
        first_index = bisect_left(self.denials, start)
        parts = []
        for denial in self.denials[first_index : bisect_left(self.denials, candidate.end_or_inf)]:
            if denial >= start and (
                arrival := self._find_new_arrival(denial, candidate.end_or_inf)
            ):
                parts.append(retime_candidate(candidate, start, arrival))
                start = arrival
        return [*parts, retime_candidate(candidate, start, candidate.end)]

    def _subtract_blocked(
        self, candidate: VisitCandidate, blocked: list[Interval], existing: list[VisitCandidate]
    ) -> list[VisitCandidate]:
        """Return the parts of `candidate` outside `blocked` that count as visits.

        A part counts if it overlaps one of `existing`, starts with a new arrival, or is a long
        leading part.
        """
        if not blocked:
            return [candidate]
        parts = []
        free_starts = [candidate.start, *(end for _, end in blocked)]
        free_ends = [*(start for start, _ in blocked), candidate.end_or_inf]
        for free_start, end in zip(free_starts, free_ends, strict=True):
            overlapping = (
                item for item in existing if free_start < item.end_or_inf and item.start < end
            )
            if logged := next(overlapping, None):
                start: float | None = max(free_start, logged.start)
            elif free_start == candidate.start:
                start = free_start if end - free_start >= _MIN_LEADING_PART_DURATION else None
            else:
                start = self._find_new_arrival(free_start, end)
            if start is not None and start < end:
                parts.append(retime_candidate(candidate, start, None if end == math.inf else end))
        return parts

    def _keep_ongoing_intact(
        self, ongoing: Detection, candidates: list[VisitCandidate], finalized_until: float
    ) -> list[VisitCandidate]:
        """Adjust `candidates` so that a gap, a restart or a correction does not split `ongoing`."""
        start = ongoing.candidate.start
        merge_until = ongoing.merge_until
        gaps = self.coverage.gaps
        if gaps and gaps[-1][1] > max(start, (merge_until or 0) - 1):
            interruption = (max(start, gaps[-1][0]), gaps[-1][1])
        elif merge_until is not None:
            interruption = (merge_until, merge_until)
        else:
            return candidates
        earlier = [item for item in candidates if item.end_or_inf <= start]
        matching = [
            item for item in candidates if item.end_or_inf > start and item.start <= interruption[0]
        ]
        later = candidates[len(earlier) + len(matching) :]
        if matching and not self._is_ended_by_gap(matching[-1], interruption):
            merged = [item for item in matching if item.start <= (merge_until or 0)]
            if not merged:
                return candidates
            combined = _keep_evidence(retime_candidate(merged[-1], start, merged[-1].end), ongoing)
            return [*earlier, combined, *matching[len(merged) :], *later]
        if not matching and merge_until is None and start >= finalized_until:
            return candidates
        return earlier + self._continue_ongoing(ongoing, interruption, later)

    def _is_ended_by_gap(self, candidate: VisitCandidate, gap: Interval) -> bool:
        """Return whether `candidate` ends at `gap` with no door opening to explain its end."""
        gap_start, gap_end = gap
        end = candidate.end_or_inf
        if gap_start >= gap_end or not gap_start - DOOR_MARGIN <= end <= gap_end + DOOR_MARGIN:
            return False
        departure = self._find_departure(candidate.start, end + DOOR_MARGIN)
        return departure is None or departure < end - DOOR_MARGIN

    def _continue_ongoing(
        self, ongoing: Detection, interruption: Interval, later: list[VisitCandidate]
    ) -> list[VisitCandidate]:
        """Return a candidate for `ongoing`, which the detector lost, and the rest of `later`.

        It merges with the first of `later`, or ends at the next door opening, or after a timeout
        ends at the start of `interruption`.
        """
        candidate = ongoing.candidate
        start = candidate.start
        now = self.coverage.processed_until
        interrupted_at, resumed_at = interruption
        opening = self._get_next_opening(interrupted_at)
        merge_until = max(interrupted_at, ongoing.merge_until or 0)
        next_start = later[0].start if later else math.inf
        end = ongoing.provisional_end
        if end is None and ongoing.pinned:
            end = self._find_departure(start, interrupted_at)
        if end is None and resumed_at - interrupted_at > MAX_BRIDGED_GAP:
            end = max(merge_until, start + 1)
        if end is not None and end <= next_start:
            candidate = replace(candidate, end=end)
        elif end is not None or next_start < opening - DOOR_MARGIN:
            resumed, *later = later
            candidate = _keep_evidence(retime_candidate(resumed, start, resumed.end), ongoing)
            merge_until = resumed.start
        elif later or opening + DEPARTURE_DELAY <= now:
            candidate = replace(candidate, end=min(opening, next_start))
        elif opening > now > resumed_at + REDETECTION_TIMEOUT:
            candidate = replace(candidate, end=max(merge_until, start + 1))
        self.detections.put(replace(ongoing, merge_until=merge_until))
        return [candidate, *later]


def _inherits_id(
    detection: Detection, part: VisitCandidate, next_part: VisitCandidate | None
) -> bool:
    """Return whether `part` gets the id of `detection`.

    If a detection is split, its id stays with the time at which it was first logged.
    """
    if not _overlaps(part, detection.candidate):
        return False
    precedes_first_start = part.end_or_inf <= (detection.first_start or -math.inf)
    return not (precedes_first_start and next_part and _overlaps(next_part, detection.candidate))


def _keep_evidence(candidate: VisitCandidate, previous: Detection) -> VisitCandidate:
    """Return `candidate`, with the evidence of `previous` if retiming removed its confidence."""
    return candidate if candidate.confidence else replace(previous.candidate, end=candidate.end)


def _is_present(detections: list[Detection]) -> bool:
    return not detections or detections[-1].provisional_end is None


def _is_last_ongoing(candidates: Sequence[VisitCandidate]) -> bool:
    return bool(candidates) and candidates[-1].end is None


def _overlaps(first: VisitCandidate, second: VisitCandidate) -> bool:
    return first.start < second.end_or_inf and second.start < first.end_or_inf
