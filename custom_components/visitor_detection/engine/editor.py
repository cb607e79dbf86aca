"""Validates the user's requests and turns them into corrections."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from .intervals import complement_intervals
from .planned_visits.models import PlannedVisit
from .planned_visits.overrides import Override, OverrideType
from .repository import VisitRepository
from .units import DAY, MINUTE, Interval
from .visits.corrections import (
    ARRIVAL_LOOKBACK,
    AuditInfo,
    Correction,
    CorrectionError,
    CorrectionType,
    DetectionRef,
    combine_corrections,
    find_reported_arrival,
)
from .visits.log import MIN_FRAGMENT_DURATION
from .visits.models import Visit, VisitSource
from .visits.questions import QuestionAnswer, find_answer, is_covered

MAX_ADDED_VISIT_DURATION = 60 * DAY
MAX_NAME_LENGTH = 100
MAX_NOTE_LENGTH = 1000
DOUBLE_TAP_WINDOW = MINUTE
"""`report_alone` within this time of `report_visitor` undoes the report."""
UNDO_DENIAL_WINDOW = 15 * MINUTE
"""`report_visitor` within this time of `report_alone` or a rejection undoes that correction."""


@dataclass(frozen=True, slots=True)
class VisitEditor:
    """Applies one user's corrections at one time. All methods can raise CorrectionError."""

    repository: VisitRepository
    openings: Sequence[float]
    audit: AuditInfo

    def confirm(self, visit_id: str) -> None:
        """Confirm a detected visit."""
        if (visit := self._get_visit(visit_id)).source is VisitSource.DETECTED:
            self._apply_correction(CorrectionType.CONFIRM, visit)

    def reject(self, visit_id: str) -> None:
        """Remove a visit from the log, and label its detected time as alone."""
        self._apply_correction(CorrectionType.REJECT, self._get_visit(visit_id))

    def restore(self, visit_id: str) -> None:
        """Restore a visit that was rejected, withdrawn by `relearn`, or added and then undone."""
        log = self.repository.log
        if withdrawn := log.find_withdrawn(visit_id):
            self._check_restorable(withdrawn)
            self._apply_correction(CorrectionType.CONFIRM, withdrawn)
            return
        if undone := log.find_undone_addition(visit_id):
            self._check_restorable(undone)
            self._apply_correction(
                CorrectionType.ADD,
                undone,
                start=undone.start,
                end=undone.end,
                name=undone.name or None,
                note=undone.note or None,
            )
            return
        rejections = [
            correction
            for correction in log.get_corrections(visit_id)
            if correction.kind is CorrectionType.REJECT and not correction.undone
        ]
        if not rejections:
            self._get_visit(visit_id)
            raise CorrectionError("not_rejected")
        self._undo_corrections(rejections)

    def undo(self, correction_id: str) -> None:
        """Undo a correction, or an override of a planned visit."""
        if (answer := self.repository.overrides.all.get(correction_id)) and not answer.undone:
            self.repository.apply_override(replace(answer, undone=self.audit))
            return
        correction = self.repository.log.corrections.get(correction_id)
        if correction is None or correction.undone:
            raise CorrectionError("unknown_correction")
        self._undo_corrections([correction])

    def set_texts(self, visit_id: str, name: str | None, note: str | None) -> Visit:
        """Set a visit's `name` and `note`. None keeps a text, and an empty string removes it."""
        validate_texts(name, note)
        self._apply_correction(CorrectionType.NAME, self._get_visit(visit_id), name=name, note=note)
        return self._get_visit(visit_id)

    def add(
        self, start: float, end: float, visit_id: str | None = None, cover_several: bool = False
    ) -> Visit:
        """Add a past visit, or retime the visit `visit_id`. It hides detections in its interval."""
        self._validate_past_interval(start, end)
        visit = self._get_visit(visit_id) if visit_id is not None else None
        others = [
            other for other in self.repository.log.get_visits(start, end) if other.id != visit_id
        ]
        if any(map(_has_user_input, others)):
            raise CorrectionError("overlaps_correction")
        hidden_count = sum(_is_hidden(other, start, end) for other in others)
        if hidden_count > 1 and not cover_several:
            raise CorrectionError("covers_several")
        if visit is None:
            visit = next((other for other in others if _has_times(other, start, end)), None)
        kind = CorrectionType.RETIME if visit else CorrectionType.ADD
        correction = self._apply_correction(kind, visit, start=start, end=end)
        return self._get_visit(correction.visit_id or "")

    def set_start(self, visit_id: str, start: float) -> Visit:
        """Change the start of the ongoing visit `visit_id`, without ending it."""
        visit = self._get_visit(visit_id)
        if visit.end is not None:
            raise CorrectionError("end_needed")
        now = self.audit.time
        if start >= now:
            raise CorrectionError("in_the_future")
        self._validate_past_interval(start, now)
        others = [
            other for other in self.repository.log.get_visits(start, now) if other.id != visit_id
        ]
        if any(map(_has_user_input, others)):
            raise CorrectionError("overlaps_correction")
        self._apply_correction(CorrectionType.RETIME, visit, start=start)
        return self._get_visit(visit_id)

    def override_outcome(
        self,
        call_id: str,
        reply: OverrideType,
        visit_id: str | None = None,
        note: str | None = None,
    ) -> Override:
        """Override the outcome of the planned visit `call_id`."""
        validate_texts(None, note)
        return create_override(
            self.repository, self.audit, call_id, reply, visit_id=visit_id, note=note
        )

    def answer_question(self, question_id: str, answer: QuestionAnswer) -> None:
        """Answer the open question `question_id`."""
        if (question := self.repository.questions.get(question_id)) is None:
            raise CorrectionError("unknown_question")
        if find_answer(question, self.repository.log.corrections.values()):
            raise CorrectionError("already_answered")
        self.answer_interval(question.start, question.end, answer)

    def answer_interval(self, start: float, end: float, answer: QuestionAnswer) -> None:
        """State, with at most one correction, whether a visitor was there from `start` to `end`.

        `YES` confirms the visit that covers the interval, or adds one. `NO` rejects the detected
        visit that has these times, or labels the interval as alone.
        """
        self._validate_past_interval(start, end)
        visits = self.repository.log.get_visits(start, end)
        covering = next(
            (
                visit
                for visit in visits
                if is_covered((start, end), [(visit.start, visit.end_or_inf)])
            ),
            None,
        )
        if answer is QuestionAnswer.DONT_KNOW:
            self._apply_correction(CorrectionType.DONT_KNOW, None, start=start, end=end)
        elif answer is QuestionAnswer.NO:
            if covering and _has_times(covering, start, end):
                self.reject(covering.id)
            else:
                self.label_alone(start, end)
        elif covering:
            self.confirm(covering.id)
        else:
            # An added visit must not overlap a visit that has user input.
            occupied = [
                (visit.start, visit.end_or_inf) for visit in visits if _has_user_input(visit)
            ]
            if free := complement_intervals((start, end), occupied):
                self.add(*max(free, key=lambda part: part[1] - part[0]), cover_several=True)

    def label_alone(self, start: float, end: float) -> None:
        """Label `start` to `end` as time without a visitor."""
        self._apply_correction(CorrectionType.ALONE, None, start=start, end=end)

    def import_labels(self, visits: Sequence[Interval], start: float, end: float) -> None:
        """Add the sorted `visits`, and label the rest of `start` to `end` as alone."""
        extent = Correction(
            "", CorrectionType.ALONE, self.audit, start=min(start, visits[0][0]), end=end
        )
        with self.repository.track_changes(
            self.repository.log.get_affected_interval(extent), self.audit.time
        ):
            for visit_start, visit_end in visits:
                self.add(visit_start, visit_end, cover_several=True)
                # The visit takes precedence. Contiguous labels merge into one interval, which is
                # faster to subtract from a detection.
                self.label_alone(start, visit_end)
                start = visit_end
            if start < end:
                self.label_alone(start, end)

    def report_visitor(self) -> None:
        """Report that a visitor is present: confirm the ongoing visit, or start one."""
        self._check_not_paused()
        repository = self.repository
        log = repository.log
        now = self.audit.time
        if log.ongoing is None and (denial := self._find_recent_denial()):
            # If the denied visit would overlap one that was added since, a new visit starts.
            with suppress(CorrectionError):
                self.undo(denial.id)
        latest = next(log.iter_newest_first(), None)
        if latest is not None and latest.is_open:
            self._apply_correction(CorrectionType.SOMEONE_IS_HERE, latest, start=latest.start)
            return
        since = now - ARRIVAL_LOOKBACK
        latest_end = latest.end_or_inf if latest else 0
        explained_times = [since, latest_end, *log.denial_times[-1:]]
        explained_times += [
            visit.end_or_inf for visit in log.get_restorable_visits(since, now) if visit.end
        ]
        explained_times += [end for _, end in repository.absences.get_overlapping(since, now)]
        explained_times += [end for _, end in repository.coverage.get_invalid_intervals(since, now)]
        start = max(find_reported_arrival(self.openings, max(explained_times), now), latest_end)
        self._apply_correction(CorrectionType.SOMEONE_IS_HERE, None, start=start)

    def report_alone(self) -> None:
        """Report that no visitor is present, which ends the ongoing visit."""
        self._check_not_paused()
        log = self.repository.log
        cutoff = self.audit.time - DOUBLE_TAP_WINDOW
        override = log.overrides.get(log.ongoing.id) if log.ongoing else None
        if override and override.presence_report and override.presence_report.created.time > cutoff:
            for correction in log.get_corrections(override.visit_id):
                is_report = (
                    correction.kind is CorrectionType.SOMEONE_IS_HERE and not correction.undone
                )
                if is_report and correction.created.time > cutoff:
                    self._mark_undone(correction)
            if log.ongoing is None:
                return
        latest = next(log.iter_newest_first(), None)
        self._apply_correction(
            CorrectionType.ALONE_NOW, latest if latest and latest.is_open else None
        )

    def _find_recent_denial(self) -> Correction | None:
        """Return the recent correction that ended a visit which would otherwise be ongoing."""
        log = self.repository.log
        for correction in reversed(log.corrections.values()):
            if self.audit.time - correction.created.time > UNDO_DENIAL_WINDOW:
                break
            if correction.visit_id is None or correction.undone:
                continue
            if correction.kind is CorrectionType.ALONE_NOW:
                return correction
            if correction.kind is CorrectionType.REJECT:
                rejected = log.build_visit(log.overrides[correction.visit_id])
                if rejected is not None and rejected.end is None:
                    return correction
        return None

    def _undo_corrections(self, corrections: list[Correction]) -> None:
        """Undo `corrections` of one visit, unless it would then overlap another with user input."""
        log = self.repository.log
        if (visit_id := corrections[0].visit_id) is not None:
            remaining = [item for item in log.get_corrections(visit_id) if item not in corrections]
            override = combine_corrections(visit_id, remaining)
            current = log.find_visit(visit_id)
            is_restored = current is None and corrections[0].kind is CorrectionType.REJECT
            if is_restored or override.name or override.note:
                # Without times of its own, the visit reverts to its detected interval.
                override.detection_ref = (
                    override.detection_ref or log.overrides[visit_id].detection_ref
                )
            result = None if override.rejection else log.build_visit(override)
            if result and not (
                current
                and current.start <= result.start
                and result.end_or_inf <= current.end_or_inf
            ):
                self._check_restorable(result)
        for correction in corrections:
            self._mark_undone(correction)

    def _mark_undone(self, correction: Correction) -> None:
        self.repository.apply_correction(replace(correction, undone=self.audit), self.audit.time)

    def _check_restorable(self, visit: Visit) -> None:
        """Raise CorrectionError if `visit` overlaps another visit that has user input."""
        others = self.repository.log.get_visits(visit.start, visit.end_or_inf)
        if any(other.id != visit.id and _has_user_input(other) for other in others):
            raise CorrectionError("restore_overlaps")

    def _validate_past_interval(self, start: float, end: float) -> None:
        if end <= start:
            raise CorrectionError("end_before_start")
        if end > self.audit.time:
            raise CorrectionError("in_the_future")
        if end - start > MAX_ADDED_VISIT_DURATION:
            raise CorrectionError("too_long")

    def _check_not_paused(self) -> None:
        if self.repository.coverage.paused_since is not None:
            raise CorrectionError("paused")

    def _get_visit(self, visit_id: str) -> Visit:
        if (visit := self.repository.log.find_visit(visit_id)) is None:
            raise CorrectionError("unknown_visit")
        return visit

    def _apply_correction(
        self, kind: CorrectionType, visit: Visit | None, **fields: Any
    ) -> Correction:
        """Create a correction of `visit` with the given `fields`, and apply it."""
        repository = self.repository
        visit_id = visit.id if visit else None
        if visit is None and kind in (CorrectionType.ADD, CorrectionType.SOMEONE_IS_HERE):
            visit_id = repository.detections.generate_id(fields["start"])
        reference = self._build_detection_ref(visit) if visit else None
        correction = Correction(
            repository.generate_correction_id(), kind, self.audit, visit_id, reference, **fields
        )
        repository.apply_correction(correction, self.audit.time)
        return correction

    def _build_detection_ref(self, visit: Visit) -> DetectionRef | None:
        """Return the detected interval that a correction of `visit` applies to, if any."""
        if visit.source is not VisitSource.DETECTED:
            override = self.repository.log.overrides.get(visit.id)
            return override.detection_ref if override else None
        detection = self.repository.detections.get_for_visit(visit.id)
        detection_id = detection.id if detection and not visit.withdrawn else visit.id
        return DetectionRef(detection_id, visit.start, None if visit.is_open else visit.end)


def validate_texts(name: str | None, note: str | None) -> None:
    """Raise CorrectionError if `name` or `note` is too long."""
    if len(name or "") > MAX_NAME_LENGTH or len(note or "") > MAX_NOTE_LENGTH:
        raise CorrectionError("text_too_long")


def _has_user_input(visit: Visit) -> bool:
    return visit.source is not VisitSource.DETECTED or bool(visit.name or visit.note)


def _has_times(visit: Visit, start: float, end: float) -> bool:
    """Return whether `start` and `end` are each within `MIN_FRAGMENT_DURATION` of the visit's."""
    return max(abs(visit.start - start), abs(visit.end_or_inf - end)) <= MIN_FRAGMENT_DURATION


def _is_hidden(visit: Visit, start: float, end: float) -> bool:
    """Return whether `start` to `end` covers more than a fragment of `visit`, or nearly all."""
    overlap = min(end, visit.end_or_inf) - max(start, visit.start)
    return (
        overlap > MIN_FRAGMENT_DURATION
        or visit.end_or_inf - visit.start - overlap <= MIN_FRAGMENT_DURATION
    )


_ATTENDANCE_OVERRIDES = (OverrideType.CAME, OverrideType.DID_NOT_COME, OverrideType.DONT_KNOW)
_VISIT_OVERRIDES = (OverrideType.THIS_VISIT, OverrideType.NOT_THIS_VISIT)


def create_override(  # noqa: PLR0913
    repository: VisitRepository,
    audit: AuditInfo,
    call_id: str,
    kind: OverrideType,
    *,
    visit_id: str | None,
    note: str | None,
) -> Override:
    """Store and return an override, or return the latest one if this repeats it.

    Raises CorrectionError if the override is invalid.
    """
    if (plan := repository.planned_visits.by_id.get(call_id)) is None:
        raise CorrectionError("unknown_call")
    if kind in _ATTENDANCE_OVERRIDES and audit.time < plan.window_start:
        raise CorrectionError("call_in_the_future")
    latest = next(reversed(repository.overrides.get_active(call_id)), None)
    if latest and latest.kind is kind:
        is_same_visit = visit_id in (None, latest.visit_id) or kind not in _VISIT_OVERRIDES
        if is_same_visit and note in (None, latest.note):
            return latest
    if kind in _VISIT_OVERRIDES:
        visit_id = _resolve_visit_id(repository, plan, kind, visit_id)
    else:
        # Naming the matched visit pins it, so that the detector cannot withdraw it.
        visit_id = next(iter(plan.result.visit_ids), None) if kind is OverrideType.CAME else None
    override_id = repository.generate_correction_id()
    override = Override(override_id, kind, audit, call_id, plan.start, plan.end, visit_id, note)
    repository.apply_override(override)
    return override


def _resolve_visit_id(
    repository: VisitRepository, plan: PlannedVisit, kind: OverrideType, visit_id: str | None
) -> str:
    """Return the validated `visit_id`, which defaults to the visit matched to `plan`."""
    if visit_id is None:
        if not plan.result.visit_ids:
            raise CorrectionError("visit_needed")
        return plan.result.visit_ids[0]
    if (visit := repository.log.find_visit(visit_id)) is None:
        raise CorrectionError("unknown_visit")
    if kind is OverrideType.THIS_VISIT and not plan.start - DAY <= visit.start <= plan.end + DAY:
        raise CorrectionError("visit_too_far")
    return visit_id
