"""Render the report as CSV, with the separator that is usual for its language."""

import csv
import io
import re

from ..units import JsonObject
from .catalog import MessageCatalog
from .messages import format_boolean, get_planned_visit_notes, get_visit_notes
from .report import YieldHook

CSV_ENCODING = "utf-8-sig"
"""Without the byte order mark, Excel decodes the file with the local code page."""
_COLUMNS = (
    *("date", "call", "planned_start", "planned_end", "planned_minutes", "start", "end"),
    *("minutes", "outcome", "by_hand", "door", "notes"),
)
_FORMULA_START = re.compile(r"\s*[-=+@]")
_NUMBER_OR_DATE = re.compile(r"\s*\d[-\d\s.,:/%eE]*")


def escape_cell(cell: str) -> str:
    """Escape `cell` so that a spreadsheet does not parse it as a formula, a number or a date."""
    return f"'{cell}" if _FORMULA_START.match(cell) or _NUMBER_OR_DATE.fullmatch(cell) else cell


def render_csv(report: JsonObject, catalog: MessageCatalog, yield_hook: YieldHook = iter) -> str:
    """Return a header and one row for each planned visit and each other visit in `report`."""
    output = io.StringIO()
    writer = csv.DictWriter(output, _COLUMNS, delimiter=catalog.translate("separator"))
    writer.writerow({column: catalog.translate(f"column_{column}") for column in _COLUMNS})
    for planned_visit in yield_hook(report["calls"]):
        planned_cells = {
            "date": planned_visit["planned_start"][:10],
            "call": escape_cell(planned_visit["summary"]),
            "planned_start": _format_time(planned_visit["planned_start"]),
            "planned_end": _format_time(planned_visit["planned_end"]),
            "planned_minutes": planned_visit["planned_minutes"],
            "outcome": catalog.translate(f"outcome_{planned_visit['outcome']}"),
            "door": format_boolean(catalog, planned_visit["door_opened"]),
            "notes": escape_cell(" | ".join(get_planned_visit_notes(catalog, planned_visit))),
        }
        writer.writerow(planned_cells | _get_visit_cells(catalog, planned_visit))
    for visit in yield_hook(report["other_visits"]):
        other_cells = {
            "date": visit["start"][:10],
            "outcome": catalog.translate("other_visit"),
            "notes": escape_cell(" | ".join(get_visit_notes(catalog, visit))),
        }
        writer.writerow(other_cells | _get_visit_cells(catalog, visit))
    return output.getvalue()


def _get_visit_cells(catalog: MessageCatalog, visit: JsonObject) -> JsonObject:
    return {
        "start": _format_time(visit["start"]),
        "end": _format_time(visit["end"]),
        "minutes": visit["minutes"],
        "by_hand": format_boolean(catalog, visit["by_hand"]),
    }


def _format_time(iso_time: str | None) -> str | None:
    return iso_time and iso_time[:16].replace("T", " ")
