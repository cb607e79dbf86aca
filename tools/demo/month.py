"""Plays a simulated or recorded month of care through a real Home Assistant, and scores it.

The output directory receives the instance, the phone's notifications, a table of outcomes, and the
report as JSON, HTML and CSV.
"""

import argparse
from collections import Counter
import csv
from datetime import datetime
import json
import math
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from tools.instance import Instance, install_integration
from tools.instance.api import DOMAIN, format_utc
from visitor_detection.engine.planned_visits.models import count_displayed_minutes
from visitor_detection.engine.units import DAY, HOUR, MINUTE

from .care_month import (
    END,
    GRACE,
    MOVE_OFFSET,
    SimulatedPlannedVisit,
    simulate_care_month,
)
from .configuration import CARE_PLAN, add_blueprint, set_up_with_plans
from .recorded_home import load_recorded_home

BLUEPRINTS = ("planned_visit_not_seen", "unexpected_visitor", "weekly_digest")
FOLLOW_UP = HOUR
"""Seconds to play after the end, so that the last planned visit gets its outcome."""
_REPORTED_KEYS = ("reason", "probability", "minutes", "first_outcome")


def _format_local_time(instance: Instance, time: float) -> str:
    time_zone = ZoneInfo(instance.playback.recording.time_zone)
    return f"{datetime.fromtimestamp(time, time_zone):%d %b %H:%M}"


def _get_original_interval(planned: SimulatedPlannedVisit) -> tuple[float, float]:
    shift = MOVE_OFFSET * planned.moved
    return planned.start - shift, planned.end - shift


def _edit_calendar(instance: Instance, planned: SimulatedPlannedVisit) -> None:
    """Move or delete the calendar event of `planned`."""
    start, end = (format_utc(time).replace("+", "%2B") for time in _get_original_interval(planned))
    (event,) = instance.api.request_json(f"calendars/{CARE_PLAN}?start={start}&end={end}")
    event_reference = {"entity_id": CARE_PLAN, "uid": event["uid"]}
    if planned.deleted:
        instance.api.send_command("calendar/event/delete", **event_reference)
    else:
        moved = {
            "summary": event["summary"],
            "dtstart": format_utc(planned.start),
            "dtend": format_utc(planned.end),
        }
        instance.api.send_command("calendar/event/update", event=moved, **event_reference)


def _answer_cancelled(instance: Instance, planned: SimulatedPlannedVisit, token: str) -> None:
    """Play until `planned` is overdue, then press the cancel button of its notification."""
    instance.play(planned.end + GRACE + HOUR / 2, step=MINUTE)
    for notification in reversed(instance.notifications):
        for button in notification["data"].get("actions", []):
            if notification["time"] > planned.start and "cancelled" in button["title"].lower():
                instance.press_action(button["action"], token)
                return
    print(f"No notification can cancel the visit at {_format_local_time(instance, planned.start)}")


def _play_month(
    instance: Instance, planned_visits: list[SimulatedPlannedVisit], end: float
) -> None:
    """Set up the calendar and the blueprints, and play day by day until `end`."""
    set_up_with_plans(
        instance, [("Carer", _get_original_interval(planned)) for planned in planned_visits]
    )
    phone = instance.add_phone("Phone")
    relative = instance.add_user("relative", "user")
    for name in BLUEPRINTS:
        add_blueprint(instance, name, phones=[phone])
    start = instance.playback.live_start
    for day in range(math.ceil((end - start) / DAY)):
        day_end = min(end, start + (day + 1) * DAY)
        planned_today = [
            planned for planned in planned_visits if start + day * DAY <= planned.start < day_end
        ]
        for planned in planned_today:
            if planned.moved or planned.deleted:
                _edit_calendar(instance, planned)
        for planned in planned_today:
            if planned.cancelled_by_answer:
                _answer_cancelled(instance, planned, relative)
        instance.play(day_end, step=MINUTE)
        print(f"Played day {day + 1}", flush=True)
    instance.play(end + FOLLOW_UP, step=MINUTE)


def _compare_outcomes(
    instance: Instance, planned_visits: list[SimulatedPlannedVisit], report: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return a row for each planned visit, with its expected and its reported outcome."""
    reported = {
        datetime.fromisoformat(planned["planned_start"]).timestamp(): planned
        for planned in report["calls"]
    }
    audible_tags = [notification["data"]["tag"] for notification in _filter_audible(instance)]
    rows = []
    for planned in planned_visits:
        reported_visit = reported.pop(planned.start, {})
        call_id = reported_visit.get("call_id")
        rows.append(
            {
                "planned": _format_local_time(instance, planned.start),
                "truth": planned.expected_outcome,
                "moved": planned.moved,
                "true_minutes": planned.visit and count_displayed_minutes(planned.visit),
                "outcome": reported_visit.get("outcome", "absent"),
                **{key: reported_visit.get(key) for key in _REPORTED_KEYS},
                "audible_notices": sum(tag.endswith(f"-{call_id}") for tag in audible_tags),
            }
        )
    unexpected_rows = (
        {"planned": _format_local_time(instance, start), "truth": "not planned"}
        for start in reported
    )
    return rows + [row | {"outcome": "listed"} for row in unexpected_rows]


def _filter_audible(instance: Instance) -> list[dict[str, Any]]:
    return [
        notification
        for notification in instance.notifications
        if "push" not in notification["data"]
    ]


def _print_audible_counts(instance: Instance, rows: list[dict[str, Any]]) -> None:
    """Print how many missed visits had an audible notice, and the other audible notices."""
    missed_counts = [row["audible_notices"] for row in rows if row["truth"] == "missed"]
    print(
        f"{len(missed_counts)} missed visits, of which {sum(map(bool, missed_counts))} had "
        f"{sum(missed_counts)} audible notices"
    )
    counts = Counter(
        notification["data"]["tag"].partition("-")[0] for notification in _filter_audible(instance)
    )
    counts["call"] -= sum(missed_counts)
    print(f"Other audible notices, by tag prefix: {dict(counts)}")


def _write_results(
    instance: Instance,
    planned_visits: list[SimulatedPlannedVisit],
    end: float,
    output_directory: Path,
) -> None:
    """Write the report, the notifications and the outcomes up to `end`, and print a summary."""
    api = instance.api
    start = instance.playback.live_start
    period = {"start": format_utc(start), "end": format_utc(end)}
    report = api.query_action("get_report", **period)
    (output_directory / "report.json").write_text(json.dumps(report, indent=1))
    for kind in ("html", "csv"):
        page = api.request(f"{DOMAIN}/report/{api.device_id}.{kind}?{urlencode(period)}")
        (output_directory / f"report.{kind}").write_bytes(page.content)
    notifications = (
        json.dumps(notification | {"time": _format_local_time(instance, notification["time"])})
        for notification in instance.notifications
    )
    (output_directory / "notifications.jsonl").write_text("\n".join(notifications))
    rows = _compare_outcomes(
        instance, [planned for planned in planned_visits if start <= planned.start < end], report
    )
    with (output_directory / "calls.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    for (truth, outcome), count in sorted(
        Counter((row["truth"], row["outcome"]) for row in rows).items()
    ):
        print(f"{count:4} {truth}, reported as {outcome}")
    _print_audible_counts(instance, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.demo.month", description=__doc__)
    parser.add_argument("output_directory", type=Path, help="a directory that does not exist yet")
    parser.add_argument("--seed", type=int, default=1, help="the random seed of the simulation")
    parser.add_argument(
        "--home",
        type=Path,
        help="play the recorded home in this directory, which has home.json, history.csv, "
        "plans.csv and visits.csv",
    )
    parser.add_argument("--days", type=int, default=28, help="the maximum days to play of --home")
    arguments = parser.parse_args()
    output_directory = arguments.output_directory.resolve()
    if arguments.home:
        playback, planned_visits = load_recorded_home(arguments.home, arguments.days)
        end = playback.recording.changes[-1][0]
    else:
        playback, planned_visits = simulate_care_month(arguments.seed)
        end = END
    instance = Instance.prepare(output_directory / "config", playback)
    install_integration(instance.config_directory)
    with instance:
        _play_month(instance, planned_visits, end)
        _write_results(instance, planned_visits, end, output_directory)
    print(*instance.log_problems, sep="\n")


if __name__ == "__main__":
    main()
