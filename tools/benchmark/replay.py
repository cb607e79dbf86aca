"""Measures `replay` relative to the time that it takes to parse its input."""

from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
import csv
from datetime import datetime, timedelta
from functools import partial
import io
from pathlib import Path
import shutil
from tempfile import TemporaryDirectory

from cli.main import main
from cli.readers.intervals import MAX_VISITS

from .homes import get_busiest_directory
from .timing import Result, measure_cpu_times


def _read_history(directory: Path) -> list[tuple[str, str, datetime]]:
    with (directory / "history.csv").open(newline="") as file:
        rows = csv.reader(file)
        next(rows)
        return [(key, state, datetime.fromisoformat(timestamp)) for key, state, timestamp in rows]


def _run_replay(directory: Path) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        if main(["replay", str(directory), "--json"]):
            raise RuntimeError(f"replay failed for {directory}: {errors.getvalue()}")


def _write_repeated_history(directory: Path, repeat_count: int, output_directory: Path) -> None:
    rows = _read_history(directory)
    timestamps = [timestamp for _, _, timestamp in rows]
    length = timedelta(days=(max(timestamps) - min(timestamps) - timedelta.resolution).days + 1)
    shutil.copyfile(directory / "home.json", output_directory / "home.json")
    with (output_directory / "history.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["entity_id", "state", "last_changed"])
        writer.writerows(
            (key, state, (timestamp + repetition * length).isoformat(timespec="milliseconds"))
            for repetition in range(repeat_count)
            for key, state, timestamp in rows
        )


def _write_full_diary(directory: Path, output_directory: Path) -> None:
    """Copy the home, with a diary of `MAX_VISITS` entries that cover a tenth of its time."""
    timestamps = [timestamp for _, _, timestamp in _read_history(directory)]
    first = min(timestamps)
    step = (max(timestamps) - min(timestamps)) / MAX_VISITS
    for name in ("history.csv", "home.json"):
        shutil.copyfile(directory / name, output_directory / name)
    starts = (first + index * step for index in range(MAX_VISITS))
    rows = (f"{start.isoformat()},{(start + step / 10).isoformat()}" for start in starts)
    (output_directory / "diary.csv").write_text("\n".join(["start,end", *rows]))


def measure_replay() -> Iterator[Result]:
    with TemporaryDirectory() as temporary_directory, TemporaryDirectory() as modified_directory:
        directory = get_busiest_directory(Path(temporary_directory))
        read_time, replay_time = measure_cpu_times(
            3, partial(_read_history, directory), partial(_run_replay, directory)
        )
        detail = f"{replay_time:.2f} s against {read_time:.2f} s"
        yield Result(
            "`replay` against `csv` and `fromisoformat`",
            replay_time / read_time,
            "x",
            10,
            None,
            detail,
        )
        _write_repeated_history(directory, 10, Path(modified_directory))
        (tenfold_time,) = measure_cpu_times(1, partial(_run_replay, Path(modified_directory)))
        detail = f"{tenfold_time:.1f} s"
        yield Result(
            "`replay` of ten times the history", tenfold_time / replay_time, "x", 12, None, detail
        )
        _write_full_diary(directory, Path(modified_directory))
        (diary_time,) = measure_cpu_times(1, partial(_run_replay, Path(modified_directory)))
        label = f"`replay` with a diary of {MAX_VISITS:,} entries"
        yield Result(label, diary_time / replay_time, "x", 3, None, f"{diary_time:.1f} s")
