"""Benchmark results, and timing methods that tolerate a loaded machine."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
import logging
import time

_HEARTBEAT_INTERVAL = 0.0005


@dataclass(frozen=True)
class Result:
    """One row of the results table. Without `min_value` or `max_value` it has no target."""

    label: str
    value: float
    unit: str
    max_value: float | None = None
    min_value: float | None = None
    detail: str = ""

    @property
    def misses_target(self) -> bool:
        too_high = self.max_value is not None and self.value > self.max_value
        return too_high or (self.min_value is not None and self.value < self.min_value)

    def __str__(self) -> str:
        limits = (("≤", self.max_value), ("≥", self.min_value))
        target = "".join(f"{sign} {limit:g}{self.unit}" for sign, limit in limits if limit)
        value = f"{float(f'{self.value:.3g}'):g}{self.unit}" + " **missed**" * self.misses_target
        return f"| {self.label} | {value} | {target} | {self.detail} |"


@contextmanager
def raise_on_logged_error() -> Iterator[None]:
    """Raise RuntimeError on exit if an error was logged, as failed work would seem fast."""
    errors: list[logging.LogRecord] = []

    def collect_error(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record)
        return True

    console = logging.StreamHandler()
    console.addFilter(collect_error)
    logging.root.addHandler(console)
    try:
        yield
    finally:
        logging.root.removeHandler(console)
    if errors:
        raise RuntimeError(
            f"The measurement is invalid, as an error was logged: {errors[0].getMessage()}"
        )


def measure_cpu_times(rounds: int, *jobs: Callable[[], object], calls: int = 1) -> list[float]:
    """Return each job's minimum CPU seconds per call. Jobs alternate, to share the same load."""

    def time_job(job: Callable[[], object]) -> float:
        start = time.process_time()
        for _ in range(calls):
            job()
        return (time.process_time() - start) / calls

    times = [[time_job(job) for job in jobs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


@dataclass
class Timing:
    """The elapsed seconds, and the longest time for which the event loop was blocked."""

    elapsed: float = 0.0
    max_block: float = 0.0


@asynccontextmanager
async def measure_timing() -> AsyncIterator[Timing]:
    """Measure the enclosed code with a heartbeat task, which also detects contention for the GIL.

    The time between heartbeats is capped at the CPU time that the process used in it.
    """
    timing = Timing()
    start = time.perf_counter()
    last_beat = (time.perf_counter(), time.process_time())

    def record_beat() -> None:
        nonlocal last_beat
        now = time.perf_counter(), time.process_time()
        timing.max_block = max(timing.max_block, min(now[0] - last_beat[0], now[1] - last_beat[1]))
        last_beat = now

    async def run_heartbeat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_INTERVAL)
            record_beat()

    heartbeat_task = asyncio.create_task(run_heartbeat())
    try:
        yield timing
    finally:
        heartbeat_task.cancel()
        record_beat()
        timing.elapsed = time.perf_counter() - start
