"""Measures the resource use of the integration and the command, and prints a Markdown table."""

import argparse
import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
import platform
import subprocess
import sys

from . import entropy, homes, live, replay, report, year
from .timing import Result

PARTS: dict[str, Callable[[], Iterator[Result] | AsyncIterator[Result]]] = {
    "day": live.measure_day,
    "entropy": entropy.measure_entropy,
    "replay": replay.measure_replay,
    "learning": live.measure_learning,
    "writes": live.measure_writes,
    "year": year.measure_year,
    "report": report.measure_report,
    "calls": live.measure_planned_visits,
    "sensors": live.measure_many_sensors,
    "flapping": live.measure_flapping,
}


async def _collect_results(results: AsyncIterator[Result]) -> list[Result]:
    return [result async for result in results]


def main() -> bool:
    """Run the selected parts, and return whether a target was missed."""
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="default: all")
    parts = parser.parse_args().parts or list(PARTS)
    if len(parts) > 1:
        home = homes.describe_busiest_home()
        print(f"Python {platform.python_version()}; the busiest home is {home}\n")
        print("| What | Measured | Target | Detail |\n|---|---|---|---|", flush=True)
        # Each part patches the clock, so it needs its own process.
        exit_codes = [subprocess.call([sys.executable, "-m", __package__, part]) for part in parts]
        return any(exit_codes)
    measured = PARTS[parts[0]]()
    results = (
        list(measured)
        if isinstance(measured, Iterator)
        else asyncio.run(_collect_results(measured))
    )
    print(*results, sep="\n")
    return any(result.misses_target for result in results)


if __name__ == "__main__":
    sys.exit(main())
