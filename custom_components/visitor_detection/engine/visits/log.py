"""The visit log, derived from the detections and the corrections."""

from bisect import bisect_left, bisect_right, insort, insort_left
from collections.abc import Iterator
from dataclasses import replace
import math
from operator import attrgetter

from ..detectors.base import Labels, VisitCandidate
from ..intervals import clip_intervals, complement_intervals, merge_intervals, subtract_interval
from ..units import DAY, MINUTE, Interval
from .corrections import Correction, CorrectionType, VisitOverride, combine_corrections
from .models import PART_SEPARATOR, Detection, DetectionIndex, Visit, VisitSource
from .reconciliation import DOOR_MARGIN, retime_candidate

MIN_FRAGMENT_DURATION = 5 * MINUTE
"""A fragment that corrections leave of a detection is a visit only if it is longer than this."""
_FAR_FUTURE = 1e18
_VISIT_START = attrgetter("start")
_VISIT_END = attrgetter("end_or_inf")
_VISIT_ORDER = attrgetter("start", "end_or_inf", "id")
"""A total order, so that the log does not depend on the order in which corrections are applied."""


class VisitLog:
    """Visits sorted by start and without overlap. Call `refresh` after the detections change.

    A visit is *confirmed* here if the user confirmed, retimed, added or reported it.
    """

    def __init__(self, detections: DetectionIndex) -> None:
        self.detections = detections
        self.corrections: dict[str, Correction] = {}
        self.report_end_times: dict[str, float] = {}
        """By correction id, the time at which a door opening or a timeout ended a report."""
        self.overrides: dict[str, VisitOverride] = {}
        """By visit id, the combined effect of the visit's corrections."""
        self.ongoing: Visit | None = None
        self.denial_times: list[float] = []
        """The sorted times at which the user stated that no visitor was present."""
        self.open_reports: dict[str, Correction] = {}
        """By correction id, the `SOMEONE_IS_HERE` corrections that have no end time yet."""
        self._corrections_by_visit: dict[str, dict[str, Correction]] = {}
        self._overrides_by_detection: dict[str, dict[str, VisitOverride]] = {}
        self._refresh_deadlines: dict[str, float] = {}
        """By visit id, until when the end of a confirmed visit may depend on the detections."""
        self._confirmed: list[Visit] = []
        self._confirmed_by_id: dict[str, Visit] = {}
        self._max_confirmed_duration = 0.0
        self._has_overlaps = False
        self._alone_intervals: list[Interval] = []
        self._departure_times: list[float] = []

    def get_visits(self, start: float, end: float) -> list[Visit]:
        """Return the visits that overlap `start` to `end`."""
        detections = self.detections.get_overlapping(start, end)
        if not self.corrections:
            return [
                detection.visit for detection in detections if detection.visit.end_or_inf > start
            ]
        visits = self._get_confirmed(start, end)
        for detection in detections:
            for part in self._get_parts(detection):
                if part.end_or_inf > start and part.start < end:
                    insort_left(visits, part, key=_VISIT_START)
        return visits

    def iter_newest_first(self) -> Iterator[Visit]:
        """Yield all visits in reverse order, deriving them in windows of growing length."""
        detections = self.detections.items
        starts = [detection.candidate.start for detection in detections[:1] + detections[-1:]]
        starts += [visit.start for visit in self._confirmed[:1] + self._confirmed[-1:]]
        end = math.inf
        window_length = DAY
        while starts and end > min(starts):
            start = max(starts) - window_length
            yield from (
                visit for visit in reversed(self.get_visits(start, end)) if visit.start >= start
            )
            end = start
            window_length *= 4

    def find_visit(self, visit_id: str) -> Visit | None:
        """Return the visit with the id `visit_id`, or None if it is not in the log."""
        if visit_id in self._confirmed_by_id:
            return self._confirmed_by_id[visit_id]
        detection = self.detections.get_for_visit(visit_id)
        parts = self._get_parts(detection) if detection else []
        return next((visit for visit in parts if visit.id == visit_id), None)

    def find_withdrawn(self, visit_id: str) -> Visit | None:
        """Return the visit `visit_id` if `relearn` withdrew it and the user has not restored it."""
        detection = self.detections.withdrawn.get(visit_id)
        override = self.overrides.get(visit_id)
        if detection is None or (override and override.detection_ref):
            return None
        return replace(detection.visit, withdrawn=True)

    def get_corrections(self, visit_id: str) -> list[Correction]:
        """Return the corrections of a visit in creation order, including undone ones."""
        return list(self._corrections_by_visit.get(visit_id, {}).values())

    def get_restorable_visits(self, start: float, end: float) -> list[Visit]:
        """Return the rejected and the withdrawn visits that overlap `start` to `end`."""
        visits = [
            self.build_visit(override) for override in self.overrides.values() if override.rejection
        ]
        visits += map(self.find_withdrawn, self.detections.withdrawn)
        return sorted(
            (visit for visit in visits if visit and visit.end_or_inf > start and visit.start < end),
            key=_VISIT_START,
        )

    def find_undone_addition(self, visit_id: str) -> Visit | None:
        """Return the visit `visit_id` as it was before the correction that added it was undone."""
        corrections = self.get_corrections(visit_id)
        additions = [item for item in corrections if item.kind is CorrectionType.ADD]
        if not additions or not all(item.undone for item in additions):
            return None
        later = corrections[corrections.index(additions[-1]) + 1 :]
        redone = replace(additions[-1], undone=None)
        return self.build_visit(combine_corrections(visit_id, [redone, *later]))

    def has_user_times(self, visit: Visit) -> bool:
        """Return whether the user entered the start or the end of `visit`."""
        override = self.overrides.get(visit.id)
        retimed_by_user = override is not None and (
            override.end is not None
            or override.has_start_only
            or override.departure_time < math.inf
        )
        return visit.source is VisitSource.ADDED or retimed_by_user

    def get_overruled_intervals(self, start: float, end: float) -> list[Interval]:
        """Return the intervals of the detections in this range that corrections removed wholly."""
        if not self.corrections:
            return []
        candidates = (
            detection.effective_candidate
            for detection in self.detections.get_overlapping(start, end)
        )
        return [
            (candidate.start, candidate.end_or_inf)
            for candidate in candidates
            if candidate.end_or_inf > start
            and not self.get_visits(candidate.start, candidate.end_or_inf)
        ]

    def get_affected_interval(self, correction: Correction) -> Interval:
        """Return an interval outside which applying or undoing `correction` changes nothing."""
        related = [correction, *self.get_corrections(correction.visit_id or "")]
        intervals = [
            (item.detection_ref.start, item.detection_ref.end)
            for item in related
            if item.detection_ref
        ]
        intervals += [(item.start, item.end) for item in related if item.start is not None]
        intervals = intervals or [(correction.created.time, None)]
        start = min(interval_start for interval_start, _ in intervals) - 1
        end = max(
            math.inf if interval_end is None else interval_end for _, interval_end in intervals
        )
        candidates = [
            detection.candidate for detection in self.detections.get_overlapping(start, end)
        ]
        return (
            min([start, *(candidate.start for candidate in candidates)]),
            max([end, *(candidate.end_or_inf for candidate in candidates)]),
        )

    @property
    def labels(self) -> Labels:
        """Return the training labels that follow from the corrections."""
        visit_intervals = tuple(
            (visit.start, visit.end or max(visit.start, self.overrides[visit.id].confirmed_at or 0))
            for visit in self._confirmed
        )
        alone_intervals = self._subtract_confirmed(self._alone_intervals)
        alone_intervals += [(time, time) for time in self._departure_times]
        for overrides in self._overrides_by_detection.values():
            for override in overrides.values():
                alone_intervals += self._get_denied_intervals(override)
        return Labels(visit_intervals, tuple(sorted(alone_intervals)))

    def apply_correction(self, correction: Correction) -> None:
        """Apply a new correction, or replace one with its undone version."""
        self.corrections[correction.id] = correction
        kind = correction.kind
        if kind is CorrectionType.ALONE:
            self._update_alone_intervals(correction)
        elif kind is CorrectionType.SOMEONE_IS_HERE and correction.id not in self.report_end_times:
            self.open_reports[correction.id] = correction
        elif kind is CorrectionType.ALONE_NOW:
            _update_times(self._departure_times, correction)
        was_ongoing = correction.detection_ref is not None and correction.detection_ref.end is None
        if kind is CorrectionType.ALONE_NOW or (kind is CorrectionType.REJECT and was_ongoing):
            _update_times(self.denial_times, correction)
        if (visit_id := correction.visit_id) is not None:
            self._corrections_by_visit.setdefault(visit_id, {})[correction.id] = correction
            self._rebuild_override(visit_id)

    def refresh(self, since: float) -> None:
        """Update `ongoing` and the open-ended visits after detections changed from `since` on."""
        for visit_id, deadline in list(self._refresh_deadlines.items()):
            if deadline >= since:
                self._rebuild_override(visit_id)
        may_be_ongoing = self.detections.ongoing or (self._refresh_deadlines and self._confirmed)
        unended = self.get_visits(_FAR_FUTURE, math.inf) if may_be_ongoing else []
        # The second query includes earlier visits that overlap it, so its start is clipped to them.
        self.ongoing = self.get_visits(unended[-1].start, math.inf)[-1] if unended else None

    def build_visit(self, override: VisitOverride) -> Visit | None:
        """Return the visit that `override` describes, or None if it sets no times."""
        reference = override.detection_ref
        start = override.start
        end = override.end
        may_resume = False
        detection = self._get_referenced_detection(override)
        if start is None or (override.has_start_only and override.presence_report is None):
            if reference is None:
                return None
            start = start or reference.start
            end = reference.end
            if end is None and detection is not None:
                end = detection.effective_candidate.end
                may_resume = detection.provisional_end is not None
        elif override.presence_report is not None:
            reported_start, end = self._get_reported_times(override.presence_report, start)
            start = start if override.has_start_only else reported_start
        if override.departure_time < math.inf:
            end = min(override.departure_time, end or math.inf)
            may_resume = False
        if end is not None and end <= start:
            end = start + 1
        source = VisitSource.DETECTED if override.confirmed_at is None else VisitSource.CONFIRMED
        candidate = (
            retime_candidate(detection.effective_candidate, start, end)
            if detection
            else VisitCandidate(start, end)
        )
        visit = Visit.from_candidate(
            override.visit_id, candidate, source if reference else VisitSource.ADDED
        )
        return replace(visit, may_resume=may_resume, name=override.name, note=override.note)

    def _get_referenced_detection(self, override: VisitOverride) -> Detection | None:
        if override.detection_ref is None:
            return None
        detection_id = override.detection_ref.detection_id
        detections = self.detections
        return detections.by_id.get(detection_id) or detections.withdrawn.get(detection_id)

    def _update_alone_intervals(self, correction: Correction) -> None:
        """Apply a new or undone `ALONE` correction to `_alone_intervals`."""
        intervals = self._alone_intervals
        interval = (correction.start or 0.0, correction.end or 0.0)
        if correction.undone:
            self._alone_intervals = merge_intervals(
                [
                    (item.start or 0.0, item.end or 0.0)
                    for item in self.corrections.values()
                    if item.kind is CorrectionType.ALONE and not item.undone
                ]
            )
        elif not intervals or interval[0] > intervals[-1][1]:
            intervals.append(interval)
        else:
            self._alone_intervals = merge_intervals([*intervals, interval])

    def _rebuild_override(self, visit_id: str) -> None:
        """Recompute the override of a visit from its corrections, and update the indexes."""
        if (previous := self.overrides.get(visit_id)) and previous.detection_ref:
            del self._overrides_by_detection[previous.detection_ref.detection_id][visit_id]
        if indexed := self._confirmed_by_id.pop(visit_id, None):
            first_index = bisect_left(self._confirmed, indexed.start, key=_VISIT_START)
            del self._confirmed[self._confirmed.index(indexed, first_index)]
        override = combine_corrections(visit_id, self._corrections_by_visit[visit_id].values())
        self.overrides[visit_id] = override
        if reference := override.detection_ref:
            self._overrides_by_detection.setdefault(reference.detection_id, {})[visit_id] = override
        self._refresh_deadlines.pop(visit_id, None)
        if override.rejection or (visit := self.build_visit(override)) is None:
            return
        self._has_overlaps |= bool(self._get_confirmed(visit.start, visit.end_or_inf))
        insort(self._confirmed, visit, key=_VISIT_ORDER)
        self._confirmed_by_id[visit_id] = visit
        duration = (visit.end or visit.start) - visit.start
        self._max_confirmed_duration = max(self._max_confirmed_duration, duration)
        if override.presence_report or (reference and reference.end is None):
            detection = self.detections.get_for_visit(visit_id)
            is_ongoing = detection is not None and detection.is_ongoing
            self._refresh_deadlines[visit_id] = math.inf if is_ongoing else visit.end_or_inf + DAY

    def _get_reported_times(self, report: Correction, start: float) -> tuple[float, float | None]:
        """Return the start and end of a reported visit, from a matching detection if any."""
        report_time = report.created.time
        report_end = self.report_end_times.get(report.id)
        search_end = max(report_time + DOOR_MARGIN, (report_end or math.inf) - DOOR_MARGIN)
        if not (detections := self.detections.get_overlapping(report_time, search_end)):
            return start, report_end
        detection = detections[0]
        candidate = detection.candidate
        denials = self.denial_times
        was_denied = bisect_left(denials, candidate.start) < bisect_left(denials, report_time)
        if was_denied or self._overrides_by_detection.get(detection.id):
            return start, candidate.end
        return min(start, candidate.start), candidate.end

    def _get_confirmed(self, start: float, end: float) -> list[Visit]:
        """Return the confirmed visits that overlap `start` to `end`.

        If two of them overlap each other, the later one is clipped.
        """
        confirmed = self._confirmed
        end_index = bisect_left(confirmed, end, key=_VISIT_START)
        if not self._has_overlaps:
            return confirmed[bisect_right(confirmed, start, key=_VISIT_END) : end_index]
        search_start = start - 2 * self._max_confirmed_duration
        nearby = confirmed[bisect_left(confirmed, search_start, key=_VISIT_START) : end_index]
        earlier_ongoing = [
            visit
            for visit_id, deadline in self._refresh_deadlines.items()
            if deadline == math.inf
            and (visit := self._confirmed_by_id[visit_id]).start < search_start
        ]
        visits = []
        covered_until = -math.inf
        for visit in sorted(earlier_ongoing, key=_VISIT_ORDER) + nearby:
            if visit.end_or_inf > max(start, covered_until) and covered_until < end:
                is_clear = visit.start >= covered_until
                visits.append(visit if is_clear else replace(visit, start=covered_until))
            covered_until = max(covered_until, visit.end_or_inf)
        return visits

    def _subtract_confirmed(self, intervals: list[Interval]) -> list[Interval]:
        return [
            part
            for interval in intervals
            for part in complement_intervals(
                interval,
                ((visit.start, visit.end_or_inf) for visit in self._get_confirmed(*interval)),
            )
        ]

    def _get_parts(self, detection: Detection) -> list[Visit]:
        """Return the visits that remain of `detection` after the corrections.

        The last part has the id of the detection, unless an override uses that id.
        """
        candidate = detection.effective_candidate
        start = candidate.start
        end = candidate.end_or_inf
        overrides = self._overrides_by_detection.get(detection.id, {})
        excluded = clip_intervals(self._alone_intervals, start, end)
        excluded += [
            (reference.start, reference.end or math.inf)
            for override in overrides.values()
            if (reference := override.detection_ref)
        ]
        if (index := bisect_left(self._departure_times, start)) < len(self._departure_times):
            end = min(end, max(start + 1, self._departure_times[index]))
        intervals = self._subtract_confirmed(complement_intervals((start, end), excluded))
        if not overrides and intervals == [(start, candidate.end_or_inf)]:
            return [self._apply_texts(detection.visit)]
        intervals = [
            interval
            for interval in intervals
            if interval == (start, end) or interval[1] - interval[0] > MIN_FRAGMENT_DURATION
        ]
        parts = []
        for part_start, part_end in intervals:
            visit_id = detection.id
            if part_end != intervals[-1][1] or detection.id in overrides:
                visit_id += f"{PART_SEPARATOR}{int(part_start):x}"
            part = retime_candidate(
                candidate, part_start, None if part_end == math.inf else part_end
            )
            visit = replace(
                Visit.from_candidate(visit_id, part),
                may_resume=detection.provisional_end == part_end,
            )
            parts.append(self._apply_texts(visit))
        return parts

    def _apply_texts(self, visit: Visit) -> Visit:
        override = self.overrides.get(visit.id)
        return replace(visit, name=override.name, note=override.note) if override else visit

    def _get_denied_intervals(self, override: VisitOverride) -> list[Interval]:
        """Return the detected time that the user rejected or cut off a visit."""
        reference = override.detection_ref
        rejection = override.rejection
        if reference is None or not (rejection or override.end):
            return []
        correction_time = rejection.created.time if rejection else override.confirmed_at or 0
        detection = self._get_referenced_detection(override)
        detection_end = detection.effective_candidate.end_or_inf if detection else correction_time
        end = reference.end or min(correction_time, detection_end)
        intervals = [(reference.start, max(reference.start, end))]
        if rejection:
            return intervals
        return subtract_interval(intervals, override.start or 0, override.end or 0)


def _update_times(times: list[float], correction: Correction) -> None:
    """Insert the time of `correction` into the sorted list `times`, or remove it if undone."""
    if not correction.undone:
        insort(times, correction.created.time)
    elif correction.created.time in times:
        times.remove(correction.created.time)
