"""The entry point of the command. It applies process-wide settings that a library must not."""

import gc
import os
import sys


def start() -> None:
    """Configure the process, run the command and exit with its status."""
    # The matrices are small, so additional BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A history consists of many small, long-lived objects without reference cycles.
    gc.set_threshold(1_000_000)
    from .main import main  # noqa: PLC0415

    exit_status = main()
    gc.freeze()
    sys.exit(exit_status)


if __name__ == "__main__":
    start()
