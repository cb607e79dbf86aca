"""Scheduled notices: the weekly digest, and days without company."""

from collections.abc import Iterator
from datetime import timedelta

from homeassistant.helpers import config_validation as cv
from homeassistant.util import dt as dt_util
import probatio

from ..api.report import async_build_report
from ..engine.aggregates import Trend
from ..engine.engine import Engine
from ..engine.intervals import sum_durations
from ..engine.planned_visits.models import KEPT_OUTCOMES
from ..engine.reporting.catalog import MessageCatalog
from ..engine.reporting.messages import is_probably_kept
from ..engine.units import DAY, HOUR, MINUTE, JsonObject
from ..permissions import ALL_PERMISSIONS
from ..runtime.clock import get_timestamp
from .models import Notice, NoticeContext, NoticeKind

_WEEK_LINK = {"view": "week"}
_DIGEST_COUNTS = (
    *("late", "short", "not_seen", "unsure", "probable"),
    *("no_data", "cancelled", "by_hand"),
)
_MIN_MONITORED_SHARE = 0.75
"""Below this share of the week, the digest gives no visit time."""
_COMPLETE_SHARE = 0.98
"""Below this share of the week, the digest says how much was monitored."""


async def _async_build_digest(context: NoticeContext) -> Notice:
    """Return the summary of the seven days before today, which the trend also covers."""
    manager = context.coordinator.manager
    catalog = context.catalog
    midnight = dt_util.start_of_local_day()
    period = {"start": midnight - timedelta(days=7), "end": midnight}
    report = await async_build_report(context.hass, manager, period, catalog, ALL_PERMISSIONS)
    trend = await manager.async_read(lambda engine: engine.queries.compute_trend(midnight))
    sentences = list(_describe_week(catalog, report, trend))
    now = get_timestamp()
    questions = await manager.async_read(lambda engine: engine.queries.get_open_questions(now))
    if questions:
        sentences.append(catalog.translate("digest_questions", count=len(questions)))
    # The card lists the open questions at the top of its default view.
    return Notice(context.build_tag("digest"), " ".join(sentences), {} if questions else _WEEK_LINK)


def _describe_week(catalog: MessageCatalog, report: JsonObject, trend: Trend) -> Iterator[str]:
    """Yield the sentences of the digest."""
    totals = report["totals"] | {"probable": sum(map(is_probably_kept, report["calls"]))}
    yield catalog.translate("digest_week")
    if totals["calls"]:
        yield catalog.translate("digest_planned", count=totals["calls"], kept=totals["kept"])
    for key in _DIGEST_COUNTS:
        if totals[key]:
            yield catalog.translate(f"digest_{key}", count=totals[key])
    company_key = "digest_other" if report["calls"] else "digest_company"
    if trend.direction and trend.seconds is not None and trend.baseline_seconds is not None:
        length = catalog.format_duration(round(trend.seconds / MINUTE))
        baseline = catalog.format_duration(round(trend.baseline_seconds / MINUTE))
        comparison = catalog.translate(f"digest_{trend.direction}", length=baseline)
        yield catalog.translate(company_key, length=length) + comparison
    elif totals["watched_share"] >= _MIN_MONITORED_SHARE:
        length = catalog.format_duration(totals["other_minutes"])
        yield catalog.translate(company_key, length=length) + "."
    else:
        yield catalog.translate("digest_unmonitored")
    if totals["watched_share"] < _COMPLETE_SHARE:
        yield catalog.translate("digest_monitored", percent=round(100 * totals["watched_share"]))


async def _async_build_no_company_notice(context: NoticeContext) -> Notice | None:
    """Return a notice if the state of the option `sensor` has reached the option `days`."""
    state = context.hass.states.get(context.options["sensor"])
    if state is None or not state.state.isdecimal() or int(state.state) < context.options["days"]:
        return None
    day_count = int(state.state)
    now = get_timestamp()
    start = now - day_count * DAY
    translate = context.catalog.translate

    def build_message(engine: Engine) -> str:
        queries = engine.queries
        planned_visits = queries.get_planned_visits(start, now)
        # Monitored days can reach back beyond `start`. The attribute covers that time.
        has_planned_care = (
            state.attributes.get("planned_visits")
            or queries.get_visits(start, now)
            or any(planned.result.outcome in KEPT_OUTCOMES for planned in planned_visits)
        )
        days = translate("notice_one_day" if day_count == 1 else "notice_days", count=day_count)
        key = "notice_only_carers" if has_planned_care else "notice_no_company"
        sentences = [translate(key, days=days)]
        if sum_durations(queries.get_unmonitored_intervals(start, now, now)) > HOUR:
            sentences.append(translate("notice_unmonitored"))
        return " ".join(sentences)

    message = await context.coordinator.manager.async_read(build_message)
    return Notice(context.build_tag("company"), message, _WEEK_LINK)


WEEKLY_DIGEST = NoticeKind(probatio.Schema({}), _async_build_digest)
NO_COMPANY = NoticeKind(
    probatio.Schema(
        {
            probatio.Required("sensor"): cv.entity_id,
            probatio.Optional("days", default=3): cv.positive_float,
        }
    ),
    _async_build_no_company_notice,
)
