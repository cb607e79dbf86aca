"""Formats a replay as a table, JSON or CSV, and builds its notes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
import csv
from datetime import UTC, datetime, tzinfo
import io
import json
import math
import re

from visitor_detection.engine.detectors.baselines.svm import MIN_VISITS
from visitor_detection.engine.engine import EngineStatus
from visitor_detection.engine.intervals import sum_durations
from visitor_detection.engine.preprocessing.bursts import LOOKAHEAD
from visitor_detection.engine.preprocessing.faults import FaultKind
from visitor_detection.engine.presence.models import PresenceEventType
from visitor_detection.engine.reporting.csv_report import escape_cell
from visitor_detection.engine.reporting.serializers import format_timestamp, serialize_visit
from visitor_detection.engine.units import DAY, MINUTE, JsonObject
from visitor_detection.engine.visits.models import Visit, VisitSource

from .errors import format_value
from .published import MIN_DAYS
from .reasons import word_reasons
from .replay import Replay

_MAX_LISTED_GAPS = 3
_FORMULA_AFTER_SEPARATOR = re.compile(r"([;\t])(?=[\s\"]*[-=+@])")
_FAULT_DESCRIPTIONS = {
    FaultKind.SILENT: "was silent while other sensors saw movement",
    FaultKind.CHATTERING: "fired at nothing, and was distrusted",
    FaultKind.FALSE_OPENINGS: "reported openings with no movement near them",
    FaultKind.MISSED_OPENINGS: "missed most openings",
    FaultKind.INVERTED: "read as open while it was shut",
    FaultKind.JAMMED: "kept reporting that it was jammed",
    FaultKind.STUCK_AWAY: "stayed away while the home was as active as usual, and was distrusted",
    FaultKind.OVERCOUNTING: "counted too many people for much of each day, and was distrusted",
    FaultKind.IGNORING: "stayed active, so that motion was ignored and nothing was judged",
    FaultKind.CROWDED: 'showed more people than "residents" in home.json on most days',
    FaultKind.STALLED: "kept its state for longer than this home is ever still",
}
_DOOR_STATES = {True: "opened", False: "not opened", None: "not watched"}
_CSV_COLUMNS = (
    *("start", "end", "duration", "source", "confidence", "visitors_at_least", "overnight"),
    *("door_confirmed", "reasons", "id", "name"),
)


def format_duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / MINUTE), 60)
    if hours >= 48:
        return f"{seconds / DAY:.1f} days"
    return f"{hours} h {minutes:02} min" if hours else f"{minutes} min"


def format_local_time(timestamp: float, time_zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(timestamp, time_zone):%Y-%m-%d %H:%M}"


def format_utc_time(timestamp: float | None) -> str | None:
    """Return `timestamp` as the JSON output has it: in UTC, with milliseconds."""
    return None if timestamp is None else format_timestamp(timestamp, UTC, "milliseconds")


def format_columns(rows: Sequence[Sequence[str]], right_aligned: Sequence[int] = ()) -> str:
    """Return `rows` as aligned text. `right_aligned` has column indexes."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if index in right_aligned else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def get_training_notes(result: Replay) -> list[str]:
    """Return a note on the part of the history that the detector spent in training, if any."""
    method = result.method
    status = result.training_status
    if result.is_published_method and not result.monitored_seconds:
        return [f"Too little history: {method} needs the same time of day on {MIN_DAYS} days."]
    if status is None:
        return [
            f"{method} was learning until {format_local_time(end, result.layout.time_zone)}, "
            "so visits before then may be missing."
            for _, end in result.status_intervals[EngineStatus.TRAINING][-1:]
        ]
    if status.needs == "residents":
        note = 'More people seem to live here than "residents" in home.json says: '
        note += "nothing is claimed."
    elif status.needs == "diary":
        note = (
            f"Too little diary: {method} cannot judge until diary.csv lists at least "
            f"{MIN_VISITS} visits that the history covers, and more history follows them."
        )
    else:
        seconds = status.seconds_left
        remaining = f" for another {format_duration(seconds)}" if seconds else ""
        note = f"Too little history: {method} is still learning, and needs sensor data{remaining}."
    return [note]


def get_gap_notes(result: Replay) -> list[str]:
    """Return a note with the total duration of the gaps and the longest ones, if there are any."""
    if not (gaps := result.gaps):
        return []
    zone = result.layout.time_zone
    longest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[:_MAX_LISTED_GAPS])
    listed = ", ".join(
        f"{format_local_time(start, zone)} to {format_local_time(end, zone)}"
        for start, end in longest
    )
    others = f" and {len(gaps) - len(longest)} shorter" if len(gaps) > len(longest) else ""
    has_data = result.is_published_method or result.status_intervals[EngineStatus.EXTRA_RESIDENTS]
    note = (
        f"{'Nothing was judged' if has_data else 'No data'} for "
        f"{format_duration(sum_durations(gaps))}, so there is no telling whether anyone came. "
        f"Gaps: {listed}{others}."
    )
    return [note]


def get_fault_notes(result: Replay) -> list[str]:
    zone = result.layout.time_zone
    return [
        f"{format_value(fault.source) if fault.source else 'Every sensor'} "
        f"{_FAULT_DESCRIPTIONS[fault.kind]}, from {format_local_time(fault.since, zone)}."
        for fault in result.faults
    ]


def explain_missing_result(result: Replay) -> str:
    """Return why `result` has no monitored time."""
    return " ".join(get_training_notes(result) or get_gap_notes(result))


def format_table(result: Replay) -> str:
    """Return the visits, the rings and the outcome counts as text, in local time."""
    zone = result.layout.time_zone
    period = f"{format_local_time(result.start, zone)} to {format_local_time(result.end, zone)}"
    sections = [f"History from {period} ({zone}), method {result.method}"]
    if count := len(result.visits):
        header = ("Start", "End", "Length", "Confidence", "Visitors", "Door", "Why")
        rows = [header, *(_format_visit_row(visit, result) for visit in result.visits)]
        sections.append(format_columns(rows, right_aligned=(2, 3, 4)))
        sections.append(f"{count} visit{'s' * (count != 1)}.")
    elif seconds := result.monitored_seconds:
        sections.append(
            f"No visit was found in the {format_duration(seconds)} that could be judged."
        )
    else:
        sections.append("None of this history could be judged.")
    if rings := [
        (format_local_time(time, zone), _DOOR_STATES[answered])
        for time, answered in result.rings_without_visit
    ]:
        sections.append(format_columns([("Rang, and no visit followed", "Door"), *rings]))
    if outcomes := Counter(data["outcome"] for data in result.planned_visits):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        sections.append(f"Planned visits, as first announced: {counts}.")
    return "\n\n".join(sections)


def _format_visit_row(visit: Visit, result: Replay) -> tuple[str, ...]:
    zone = result.layout.time_zone
    is_detected = visit.source is VisitSource.DETECTED
    reasons = word_reasons(visit) if is_detected else ["in the diary"]
    end = min(visit.end_or_inf, result.end) if is_detected or visit.end is None else visit.end
    return (
        format_local_time(visit.start, zone),
        "not yet over" if visit.end is None else format_local_time(visit.end, zone),
        format_duration(end - visit.start),
        f"{math.floor(100 * visit.confidence)}%" if is_detected and visit.confidence else "-",
        "2+" if visit.multiple_visitors else "1+",
        "yes" if visit.door_confirmed else "no",
        "; ".join(["overnight"] * visit.is_overnight(zone, result.end) + reasons),
    )


def _serialize_visit(visit: Visit, result: Replay) -> JsonObject:
    """Return the integration's fields that the command shows, with an unrounded confidence."""
    data = serialize_visit(visit, result.queries, result.layout.time_zone, result.end) | {
        "id": visit.id,
        "duration": None if visit.end is None else round(visit.end - visit.start),
        "confidence": visit.confidence,
        "reasons": word_reasons(visit),
    }
    return {key: data[key] for key in _CSV_COLUMNS if key in data}


def _serialize_interval(start: float, end: float | None) -> JsonObject:
    return {"start": format_utc_time(start), "end": format_utc_time(end)}


def _serialize_absences(result: Replay) -> list[JsonObject]:
    """Return the completed absences, each with the time of its first event, or None."""
    event_times = sorted(
        event.time
        for event in result.presence_events
        if event.event_type is PresenceEventType.HOME_EMPTIED
    )
    absences = []
    for start, end in result.queries.get_absences(result.start, result.end):
        index = bisect_left(event_times, start)
        is_announced = index < len(event_times) and event_times[index] <= end
        announced = format_utc_time(event_times[index] + LOOKAHEAD) if is_announced else None
        absences.append(_serialize_interval(start, end) | {"announced": announced})
    return absences


def format_json(result: Replay, notes: list[str]) -> str:
    rings = [
        {"time": format_utc_time(time), "answered": answered}
        for time, answered in result.rings_without_visit
    ]
    training_intervals = result.status_intervals[EngineStatus.TRAINING]
    # The scores of the automatic detector are already in "stretches".
    scores = [] if result.probabilities else result.scores
    return json.dumps(
        {
            "method": result.method,
            **_serialize_interval(result.start, result.end),
            "visits": [
                _serialize_visit(visit, result) | _serialize_interval(visit.start, visit.end)
                for visit in result.visits
            ],
            "planned_visits": result.planned_visits,
            "questions": [
                _serialize_interval(question.start, question.end)
                for question in result.queries.get_questions()
            ],
            "outings": _serialize_absences(result),
            "callers": rings if result.layout.doorbells else None,
            "live": [_serialize_interval(*interval) for interval in result.live],
            "learning": [_serialize_interval(*interval) for interval in training_intervals],
            "gaps": [_serialize_interval(*interval) for interval in result.gaps],
            "stretches": [
                segment._asdict() | _serialize_interval(segment.start, segment.end)
                for segment in result.probabilities
            ],
            "scores": [score._asdict() | _serialize_interval(*score[:2]) for score in scores],
            "notes": notes,
            "hours": [
                {"start": format_utc_time(hour.start), **hour.values, "thresholds": hour.thresholds}
                for hour in result.hours
            ],
        }
    )


def _escape_text(cell: str) -> str:
    """Escape formulas, also for a spreadsheet that splits the row at semicolons or tabs."""
    return _FORMULA_AFTER_SEPARATOR.sub(r"\1'", escape_cell(cell))


def format_csv(result: Replay) -> str:
    """Return one row for each visit, in local time. Text cells are escaped for spreadsheets."""
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, _CSV_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for visit in result.visits:
        row = _serialize_visit(visit, result)
        row["reasons"] = "; ".join(row["reasons"])
        writer.writerow(
            {
                key: _escape_text(cell) if isinstance(cell, str) else cell
                for key, cell in row.items()
            }
        )
    return buffer.getvalue().removesuffix("\n")
