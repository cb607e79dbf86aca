"""Erases a time range from the repository, with every visit that overlaps it."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
import math

from .detectors.base import DetectorResult, VisitCandidate
from .events import OutboxEvent, VisitEventType
from .intervals import merge_intervals, subtract_interval
from .repository import VisitRepository
from .units import Interval, JsonObject
from .visits.corrections import (
    TIMEOUT_WITH_DOOR,
    TIMEOUT_WITHOUT_DOOR,
    Correction,
    CorrectionType,
    DetectionRef,
)
from .visits.log import VisitLog
from .visits.models import Detection, Visit, VisitSource
from .visits.reconciliation import DEPARTURE_DELAY, DOOR_MARGIN, retime_candidate


@dataclass(frozen=True, slots=True)
class ErasedRange:
    """An erased range, extended to the visits that overlapped it."""

    start: float
    end: float
    visit_ids: frozenset[str]
    """The ids of the erased visits and planned visits."""


def erase_range(
    repository: VisitRepository,
    start: float,
    end: float,
    now: float,
    *,
    keep_confirmed: bool = False,
) -> ErasedRange:
    """Erase `start` to `end`, and exclude it from future processing.

    Records after `now`, which a wrong clock can leave, are erased, but that time is not excluded.
    With `keep_confirmed`, logged visits that the user added or confirmed are kept.
    """
    coverage = repository.coverage
    visits = [
        visit
        for visit in repository.log.get_visits(start, end)
        if not keep_confirmed or visit.source is VisitSource.DETECTED
    ]
    visits += repository.log.get_restorable_visits(start, end)
    erased_ids = {visit.id for visit in visits}
    erased = (
        min([start, *(visit.start for visit in visits)]),
        max([end, *(visit.end_or_inf for visit in visits)]),
    )
    if any(visit.is_open for visit in visits):
        repository.pending_erasure_start = now
    erased_ids |= _erase_visits(repository, erased_ids, erased)
    needs_retraction = any(map(repository.outbox.awaits_end_event, erased_ids))
    _erase_events(repository, erased_ids, erased)
    if needs_retraction:
        repository.outbox.queue_visit_event(VisitEventType.RETRACTED, now)
    coverage.mark_unmonitored(*erased)
    past_end = min(erased[1], now)
    if erased[0] < past_end:
        coverage.excluded_intervals = merge_intervals(
            [*coverage.excluded_intervals, (erased[0], past_end)]
        )
    repository.absences.erase_range(*erased)
    repository.erase_questions(*erased)
    erased_ids |= _erase_planned_visits(repository, erased_ids, erased, now)
    for table in repository.unknown_records.values():
        for key in [key for key, record in table.items() if _matches(record, erased_ids, erased)]:
            del table[key]
    repository.mark_coverage_changed()
    repository.erasure_count += 1
    return ErasedRange(erased[0], past_end, frozenset(erased_ids))


def has_erased_visit_ended(
    since: float, result: DetectorResult, openings: Sequence[float], now: float
) -> bool:
    """Return whether a visit that was ongoing when it was erased at `since` has ended."""
    later_openings = openings[bisect_right(openings, since) :]
    if not later_openings:
        return now - since >= (TIMEOUT_WITH_DOOR if result.present else TIMEOUT_WITHOUT_DOOR)
    opening = later_openings[0]
    continues = result.present and result.candidates[-1].start < opening - DOOR_MARGIN
    return now - since >= TIMEOUT_WITH_DOOR or (not continues and opening + DEPARTURE_DELAY <= now)


def _erase_visits(repository: VisitRepository, visit_ids: set[str], erased: Interval) -> set[str]:
    """Delete the detections and corrections in `erased`, and rebuild the log from the rest.

    Return `visit_ids` and the ids of the hidden visits that were deleted with them.
    """
    log = repository.log
    corrected = {
        visit_id: visit
        for visit_id in log.overrides.keys() - visit_ids
        if (visit := log.find_visit(visit_id))
    }
    removed_ids, parts = _erase_detections(log, visit_ids, erased)
    erased_ids = visit_ids | (removed_ids - corrected.keys() - parts.keys())
    detached_ids = set()
    kept = []
    for correction in log.corrections.values():
        visit_id = correction.visit_id or ""
        is_detached = (
            correction.detection_ref is not None
            and correction.detection_ref.detection_id in removed_ids
        )
        if is_detached and (part := parts.get(visit_id)):
            kept.append(
                replace(correction, detection_ref=DetectionRef(visit_id, part.start, part.end))
            )
        elif is_detached and visit_id in corrected:
            detached_ids.add(visit_id)
        elif visit_id in corrected or not (
            is_detached or _matches(correction.serialized, visit_ids, erased)
        ):
            kept.append(correction)
        elif visit_id:
            erased_ids.add(visit_id)
    dropped_ids = erased_ids | detached_ids
    kept = [correction for correction in kept if correction.visit_id not in dropped_ids]
    kept += [_convert_to_added(log, corrected[visit_id]) for visit_id in sorted(detached_ids)]
    repository.log = VisitLog(log.detections)
    for correction in kept:
        if correction.id in log.report_end_times:
            repository.log.report_end_times[correction.id] = log.report_end_times[correction.id]
        repository.log.apply_correction(correction)
    repository.log.refresh(math.inf)
    return erased_ids


def _erase_detections(
    log: VisitLog, visit_ids: set[str], erased: Interval
) -> tuple[set[str], dict[str, VisitCandidate]]:
    """Delete the detections that overlap `erased`.

    If corrections split one, each part that is not in `visit_ids` becomes a detection of its own.
    Return the ids of the deleted detections, and the candidates of the new ones by id.
    """
    detections = log.detections
    overlapping = detections.get_overlapping(*erased)
    withdrawn = detections.get_withdrawn(*erased)
    parts = [
        part
        for detection in overlapping
        for part in _get_surviving_parts(log, detection, visit_ids, erased)
    ]
    for detection in overlapping:
        detections.remove(detection)
    for detection in withdrawn:
        del detections.withdrawn[detection.id]
    for part in parts:
        detections.put(part)
    removed_ids = {detection.id for detection in overlapping + withdrawn}
    return removed_ids, {part.id: part.candidate for part in parts}


def _get_surviving_parts(
    log: VisitLog, detection: Detection, erased_ids: set[str], erased: Interval
) -> list[Detection]:
    """Return a detection for each visit derived from `detection` that is not in `erased_ids`."""
    candidate = detection.candidate
    parts = []
    bounds = (candidate.start, candidate.end_or_inf)
    for visit in log.get_visits(*bounds) + log.get_restorable_visits(*bounds):
        if visit.id in erased_ids or log.detections.get_for_visit(visit.id) is not detection:
            continue
        extent = (visit.start, math.inf if visit.is_open else visit.end_or_inf)
        if (override := log.overrides.get(visit.id)) and (reference := override.detection_ref):
            extent = (reference.start, reference.end or candidate.end_or_inf)
        if visit.end_or_inf <= erased[0] or erased[1] <= visit.start:
            # A retimed visit keeps only the detected time on its own side of the erased range.
            side = (erased[0], math.inf) if visit.start < erased[0] else (-math.inf, erased[1])
            if not (remainder := subtract_interval([extent], *side)):
                continue
            extent = remainder[0]
        if extent[1] == math.inf:
            part = replace(detection, candidate=retime_candidate(candidate, extent[0], None))
        else:
            part = Detection(visit.id, retime_candidate(detection.effective_candidate, *extent))
        parts.append(replace(part, id=visit.id, pinned=True, first_start=None))
    return parts


def _convert_to_added(log: VisitLog, visit: Visit) -> Correction:
    """Return an `ADD` correction for a visit that the user moved out of an erased detection."""
    latest = log.get_corrections(visit.id)[-1]
    return Correction(
        latest.id,
        CorrectionType.ADD,
        latest.created,
        visit.id,
        start=visit.start,
        end=visit.end,
        name=visit.name,
        note=visit.note,
    )


def _erase_planned_visits(
    repository: VisitRepository, visit_ids: set[str], erased: Interval, now: float
) -> set[str]:
    """Delete the planned visits in `erased` with their overrides, and return their ids.

    Those that match one of `visit_ids` are deleted too, because they would count as missed.
    """
    erased_plans = repository.planned_visits.erase_range(*erased, visit_ids, now)
    for answer in list(repository.overrides.all.values()):
        if answer.call_id in erased_plans or _matches(answer.serialized, visit_ids, erased):
            repository.overrides.remove(answer)
    return erased_plans


def _erase_events(repository: VisitRepository, visit_ids: set[str], erased: Interval) -> None:
    """Delete the pending events and the published state of erased visits and planned visits."""
    outbox = repository.outbox
    start, end = erased

    def is_erased(event: OutboxEvent) -> bool:
        if event.planned_visit is not None:
            return event.planned_visit.window_start < end and start < event.planned_visit.window_end
        if event.visit is None or repository.log.find_visit(event.visit.id):
            return False
        return _matches(event.serialized["visit"], visit_ids, erased)

    outbox.pending = [event for event in outbox.pending if not is_erased(event)]
    outbox.published = {
        visit_id: published
        for visit_id, published in outbox.published.items()
        if visit_id not in visit_ids
        and (repository.log.find_visit(visit_id) or not start <= (published.started_at or 0) < end)
    }


def _matches(record: JsonObject, visit_ids: set[str], erased: Interval) -> bool:
    """Return whether a serialized `record` refers to one of `visit_ids` or lies in `erased`."""
    if record.get("visit_id", record.get("id")) in visit_ids:
        return True
    times = record.get("detection_ref") or record
    start = times.get("start", record.get("created", {}).get("time"))
    return start is not None and erased[0] <= start and (times.get("end") or start) <= erased[1]
