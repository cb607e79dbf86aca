"""Measures false hours and recall for simulated couples, with and without phones."""

from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from statistics import mean

from cli.api import score
from cli.replay import replay
from visitor_detection.engine.intervals import clip_intervals, merge_intervals, sum_durations
from visitor_detection.engine.units import HOUR

from .simulator import FLOOR_PLANS, Scenario, simulate

SEEDS = range(500, 512)
WEEKS = 4
SENSORS = ("medium", "slow", "mixed", "fast", "medium")


def _score_scenario(scenario: Scenario) -> tuple[float, float]:
    """Return the false hours per week and the visit recall for `scenario`."""
    recording = simulate(scenario)
    result = replay(recording.layout, recording.changes)
    truth = merge_intervals([(visit.start, visit.end) for visit in recording.visits])
    detected = [(visit.start, min(visit.end_or_inf, result.end)) for visit in result.visits]
    false_seconds = sum_durations(detected) - sum(
        sum_durations(clip_intervals(truth, *interval)) for interval in detected
    )
    return false_seconds / HOUR / WEEKS, score(result, truth).visit_recall or 0.0


def main() -> None:
    print("| Phones | Partner | False hours a week | Worst home | Recall |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for phones in (True, False):
            for partner, seeds in (("works", SEEDS[::2]), ("retired", SEEDS[1::2])):
                scenarios = (
                    Scenario(
                        seed,
                        WEEKS * 7,
                        floor_plan=plan,
                        sensors=sensors,
                        carer_visits=0,
                        partner=partner,
                        phones=phones,
                    )
                    for seed, plan, sensors in zip(seeds, FLOOR_PLANS, cycle(SENSORS), strict=False)
                )
                false_hours, recalls = zip(*pool.map(_score_scenario, scenarios), strict=True)
                cells = f"{mean(false_hours):.1f} | {max(false_hours):.1f} | {mean(recalls):.2f}"
                print(f"| {'yes' if phones else 'no'} | {partner} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
