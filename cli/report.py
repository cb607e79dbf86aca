"""Writes the integration's report on planned visits for a replay."""

from datetime import date, datetime, time
import json
from pathlib import Path

from visitor_detection.engine.reporting.catalog import MessageCatalog
from visitor_detection.engine.reporting.csv_report import CSV_ENCODING, render_csv
from visitor_detection.engine.reporting.html_report import render_html
from visitor_detection.engine.reporting.report import PeriodError, build_report, resolve_period
from visitor_detection.engine.reporting.serializers import RecordSerializer
from visitor_detection.engine.units import Interval

from .errors import InputError
from .home import Home
from .replay import Replay


def get_report_period(home: Home, start_date: date | None, end_date: date | None) -> Interval:
    """Return the period up to the exclusive `end_date`. The defaults are the history's bounds."""
    zone = home.layout.time_zone
    history = (home.changes[0][0], home.changes[-1][0])
    start, end = (
        datetime.combine(day, time(), zone).timestamp() if day else default
        for day, default in zip((start_date, end_date), history, strict=True)
    )
    try:
        return resolve_period(start, end, history[1], zone)
    except PeriodError:
        raise InputError("the period must end after its start, and last 5 years at most") from None


def write_report(
    result: Replay, period: Interval, catalog: MessageCatalog, home_name: str, path: Path
) -> None:
    """Write the report as CSV, JSON or HTML, depending on the suffix of `path`."""
    zone = result.layout.time_zone
    report = build_report(RecordSerializer(result.queries, zone, catalog), period, result.end)
    match path.suffix.lower():
        case ".csv":
            path.write_text(render_csv(report, catalog), CSV_ENCODING, newline="")
        case ".json":
            path.write_text(json.dumps(report))
        case _:
            path.write_text(render_html(report, catalog, home_name, str(zone)), "utf-8", "replace")
