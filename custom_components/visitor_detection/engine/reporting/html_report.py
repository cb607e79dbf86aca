"""Render the report as a self-contained HTML page that prints on A4 and Letter.

The first call reads the templates from the package, so do not call these in an event loop.
"""

from datetime import datetime, timedelta
import math
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..planned_visits.models import Outcome
from ..units import JsonObject
from .catalog import MessageCatalog
from .messages import format_boolean, get_planned_visit_notes, get_visit_notes
from .report import YieldHook

_MIN_LISTED_GAP = timedelta(minutes=30)
_DURATION_TOTALS = (
    *("planned", "compared", "seen", "by_door", "estimated", "entered"),
    *("untimed", "unsure", "no_data"),
)
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    finalize=lambda value: "" if value is None else value,
)


def render_html(
    report: JsonObject,
    catalog: MessageCatalog,
    dwelling_name: str,
    time_zone_name: str,
    yield_hook: YieldHook = iter,
) -> str:
    """Return the HTML document for `report`. All text is escaped."""
    chunks = _ENVIRONMENT.get_template("report.html.jinja").generate(
        report=report,
        catalog=catalog,
        translate=catalog.translate,
        title=f"{catalog.translate('title')}: {dwelling_name}",
        period=_format_period(report, catalog),
        time_zone_name=time_zone_name,
        outcomes=[outcome.value for outcome in Outcome],
        duration_keys=[f"{name}_minutes" for name in _DURATION_TOTALS],
        # Rounded down, so that 100% means the whole period.
        monitored_percent=math.floor(round(100 * report["totals"]["watched_share"], 1)),
        long_gaps=[gap for gap in report["gaps"] if _get_duration(gap) >= _MIN_LISTED_GAP],
        format_boolean=format_boolean,
        get_planned_visit_notes=get_planned_visit_notes,
        get_visit_notes=get_visit_notes,
    )
    return "".join(yield_hook(chunks))


def render_expired_page(catalog: MessageCatalog, card_url: str) -> str:
    """Return the HTML document for an expired link, which leads to `card_url`."""
    return _ENVIRONMENT.get_template("expired.html.jinja").render(
        catalog=catalog,
        translate=catalog.translate,
        title=catalog.translate("title"),
        card_url=card_url,
    )


def _get_duration(gap: JsonObject) -> timedelta:
    return datetime.fromisoformat(gap["end"]) - datetime.fromisoformat(gap["start"])


def _format_period(report: JsonObject, catalog: MessageCatalog) -> str:
    """Return the first and the last date of the report, whose `end` is exclusive."""
    last_second = datetime.fromisoformat(report["end"]) - timedelta(seconds=1)
    return catalog.translate(
        "period",
        start=catalog.format_date(report["start"], "full_date"),
        end=catalog.format_date(last_second.isoformat(), "full_date"),
    )
