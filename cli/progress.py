"""Progress output on standard error."""

import sys
from time import monotonic
from typing import Self

INITIAL_DELAY = 1.0
_TERMINAL_INTERVAL = 0.2
_LOG_INTERVAL = 5.0


class Progress:
    """Reports the progress of a task once it has run for `INITIAL_DELAY` seconds."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._next_report_time = monotonic() + INITIAL_DELAY
        self._is_terminal = sys.stderr.isatty()
        self._line_width = 0

    def update(self, status: str) -> None:
        """Print `status` if a report is due. On a terminal, it replaces the previous one."""
        if monotonic() < self._next_report_time:
            return
        interval = _TERMINAL_INTERVAL if self._is_terminal else _LOG_INTERVAL
        self._next_report_time = monotonic() + interval
        text = f"{self._task}: {status}"
        self._line_width = len(text)
        print(text, end="\r" if self._is_terminal else "\n", file=sys.stderr, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal and self._line_width:
            print(" " * self._line_width, end="\r", file=sys.stderr, flush=True)
