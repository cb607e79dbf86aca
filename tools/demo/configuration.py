"""Configures the demo: the integration, a care calendar, a dashboard and a blueprint."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from tools.instance import Instance
from tools.instance.api import format_utc, wait_until
from visitor_detection.engine.units import DAY, HOUR, MINUTE, Interval

DASHBOARD = "visitor-demo"
CARE_PLAN = "calendar.care_plan"
_QUARTER_HOUR = 15 * MINUTE
_ENTITY_CARDS = {
    "Now": ["visitor_present", "occupancy", "probability", "status", "pause"],
    "Company": ["last_visit", "visits_today", "company_today", "visits_week", "company_week"],
    "Planned care": ["planned_visit", "care_week", "other_company_week"],
}
_GRAPH_ENTITIES = ["shannon_entropy", "permutation_entropy", "multiscale_entropy", "threshold"]


def configure_demo(instance: Instance) -> None:
    api = instance.api
    set_up_with_plans(instance, _build_planned_visits(instance))
    api.add_dashboard(DASHBOARD, _build_dashboard(api.entities))
    api.send_command("frontend/set_system_data", key="core", value={"default_panel": DASHBOARD})
    api.send_command("frontend/set_user_data", key="language", value={"time_zone": "server"})
    add_blueprint(instance, "planned_visit_not_seen")


def set_up_with_plans(instance: Instance, plans: list[tuple[str, Interval]]) -> None:
    """Set up the integration with a local calendar of the `(summary, interval)` in `plans`."""
    api = instance.api
    # During playback, every calendar poll would be logged as slow.
    noisy_loggers = ("homeassistant.components.calendar", "homeassistant.helpers.entity")
    api.request_json("services/logger/set_level", dict.fromkeys(noisy_loggers, "error"))
    api.submit_flow("flow", "local_calendar", calendar_name="Care plan")
    for summary, (start, end) in plans:
        event = {"summary": summary, "dtstart": format_utc(start), "dtend": format_utc(end)}
        api.send_command("calendar/event/create", entity_id=CARE_PLAN, event=event)
    api.add_integration()
    api.set_options(expected={"plans": [CARE_PLAN]})
    wait_until(lambda: "planned_visit" in api.entities)
    api.wait_until_watching()


def add_blueprint(instance: Instance, name: str, **inputs: object) -> None:
    blueprint = {
        "path": f"visitor_detection/{name}.yaml",
        "input": {"home": instance.api.device_id, **inputs},
    }
    alias = name.replace("_", " ").capitalize()
    instance.api.add_automation(name, {"alias": alias, "use_blueprint": blueprint})


def _build_planned_visits(instance: Instance) -> list[tuple[str, Interval]]:
    """Return the carer's visits rounded to the quarter hour, and one missed appointment."""
    playback = instance.playback
    visits = [visit for visit in playback.recording.visits if visit.start > playback.history_start]
    carer_starts = [
        round(visit.start / _QUARTER_HOUR) * _QUARTER_HOUR
        for visit in visits
        if visit.kind == "carer"
    ]
    yesterday = datetime.fromtimestamp(
        playback.visit[0] - DAY, ZoneInfo(playback.recording.time_zone)
    )
    missed_start = yesterday.replace(hour=11, minute=0, second=0, microsecond=0).timestamp()
    while any(visit.start - 2 * HOUR < missed_start < visit.end + HOUR for visit in visits):
        missed_start += HOUR
    return [
        *(("Carer", (start, start + 2 * _QUARTER_HOUR)) for start in carer_starts),
        ("Physiotherapist", (missed_start, missed_start + 2 * _QUARTER_HOUR)),
    ]


def _build_dashboard(entities: dict[str, str]) -> dict[str, Any]:
    def build_rows(keys: list[str]) -> list[dict[str, Any]]:
        return [
            {"entity": entities[key], "name": {"type": "entity"}} for key in keys if key in entities
        ]

    entity_cards = [
        {"type": "entities", "title": title, "entities": build_rows(keys)}
        for title, keys in _ENTITY_CARDS.items()
    ]
    calendar = {
        "type": "calendar",
        "initial_view": "listWeek",
        "entities": [CARE_PLAN, entities["visits"]],
    }
    graph = {"type": "history-graph", "title": "Entropy", "entities": build_rows(_GRAPH_ENTITIES)}
    columns = [[{"type": "custom:visitor-detection-card"}], entity_cards, [graph, calendar]]
    sections = [{"type": "grid", "cards": cards} for cards in columns]
    return {"views": [{"type": "sections", "max_columns": 3, "sections": sections}]}
