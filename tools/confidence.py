"""Measures the calibration of visit confidence and of the visitor count on labelled homes."""

import argparse
from concurrent.futures import ProcessPoolExecutor
import csv
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from cli.home import read_home
from cli.replay import replay
from visitor_detection.engine.visits.models import Visit

CONFIDENCE_BINS = (0, 0.7, 0.9, 1)


def _label_visits(directory: Path) -> list[tuple[Visit, int]]:
    """Return each detected visit with the largest true visitor count during it, or 0."""
    home = read_home(directory)
    rows = csv.DictReader((directory / "visits.csv").read_text().splitlines())
    truth = [
        (_parse_timestamp(row["start"]), _parse_timestamp(row["end"]), int(row["visitors"]))
        for row in rows
        if row["kind"] != "sham"
    ]
    labelled_visits = []
    for visit in replay(home.layout, home.changes).visits:
        counts = [
            count for start, end, count in truth if start < visit.end_or_inf and visit.start < end
        ]
        labelled_visits.append((visit, max(counts, default=0)))
    return labelled_visits


def _parse_timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def print_report(labelled_visits: list[tuple[Visit, int]]) -> None:
    for low, high in pairwise(CONFIDENCE_BINS):
        is_real = [
            count > 0 for visit, count in labelled_visits if low <= (visit.confidence or 0) < high
        ]
        print(f"confidence {low} to {high}: {sum(is_real)} of {len(is_real)} real")
    hint_is_correct = [count > 1 for visit, count in labelled_visits if visit.multiple_visitors]
    group_count = sum(count > 1 for _, count in labelled_visits)
    print(f"several visitors: {len(hint_is_correct)} reported, {sum(hint_is_correct)} correct")
    print(f"logged visits that had several visitors: {group_count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, help="homes that have a visits.csv")
    with ProcessPoolExecutor() as pool:
        homes = pool.map(_label_visits, parser.parse_args().directories)
        print_report([labelled_visit for home in homes for labelled_visit in home])


if __name__ == "__main__":
    main()
