"""Detects visits in the history of a home's motion and door sensors.

This directory is installed as the package `visitor_detection`. Each name is imported on first use.
"""

from importlib import import_module

_ENTROPY = ".engine.detectors.baselines.entropy"
_EXPORTS = {
    "read_home": (".command.api", "read_home"),
    "read_visits": (".command.api", "read_visits"),
    "replay": (".command.api", "replay"),
    "score": (".command.api", "score"),
    "compare": (".command.api", "compare"),
    "random_splits": (".command.api", "random_splits"),
    "room_codes": (".command.frames", "compute_room_codes"),
    "InputError": (".command.errors", "InputError"),
    "shannon_entropy": (_ENTROPY, "compute_shannon_entropy"),
    "permutation_entropy": (_ENTROPY, "compute_permutation_entropy"),
    "multiscale_permutation_entropy": (_ENTROPY, "compute_multiscale_entropy"),
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _EXPORTS[name]
    globals()[name] = getattr(import_module(module, __name__), attribute)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
