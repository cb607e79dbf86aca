"""Selects a method by name, with its parameters, and runs it on a home."""

from dataclasses import dataclass, fields
from typing import Any, Self

from visitor_detection.engine.detectors import DetectionSettings, Method
from visitor_detection.engine.detectors.base import Sensitivity
from visitor_detection.engine.detectors.baselines.svm import SvmParameters

from .frames import encode_minutes
from .home import Home
from .published import MEASURES, EntropyParameters, apply_published_method
from .replay import PUBLISHED_SUFFIX, Replay, replay

METHOD_NAMES = (*map(str, Method), *(measure + PUBLISHED_SUFFIX for measure in MEASURES))
SVM_PARAMETER_NAMES = tuple(field.name for field in fields(SvmParameters))
ENTROPY_PARAMETER_NAMES = tuple(field.name for field in fields(EntropyParameters))
_METHOD_PARAMETERS = {
    "svm": SVM_PARAMETER_NAMES,
    "shen-paper": ("window", "multiplier"),
    "mobility-paper": ("window", "multiplier"),
    "peren-paper": ("window", "multiplier", "order", "delay"),
    "mpe-paper": ENTROPY_PARAMETER_NAMES,
}


@dataclass(frozen=True)
class MethodParameters:
    """The parameters of all methods."""

    sensitivity: Sensitivity
    svm: SvmParameters
    entropy: EntropyParameters

    @classmethod
    def from_keywords(cls, sensitivity: str, keywords: dict[str, Any], method: str = "") -> Self:
        """Raise ValueError for an invalid value, or for a keyword that `method` does not use."""
        for name in keywords:
            methods = [key for key, names in _METHOD_PARAMETERS.items() if name in names]
            if not methods:
                raise TypeError(f"unknown parameter {name!r}")
            if method and method not in methods:
                raise ValueError(f"{name} applies to {', '.join(methods)}, not to {method}")
        svm = {key: value for key, value in keywords.items() if key in SVM_PARAMETER_NAMES}
        entropy = {key: value for key, value in keywords.items() if key not in svm}
        if method not in ("", "mpe-paper"):
            entropy["scales"] = (1,)
        return cls(Sensitivity(sensitivity), SvmParameters(**svm), EntropyParameters(**entropy))

    def create_settings(self, method: str) -> DetectionSettings:
        """Return the engine's settings for `method`, one of `METHOD_NAMES`."""
        if method not in METHOD_NAMES:
            raise ValueError(f"method must be one of {', '.join(METHOD_NAMES)}; got {method!r}")
        engine_method = Method(method.removesuffix(PUBLISHED_SUFFIX))
        return DetectionSettings(engine_method, self.sensitivity, svm_parameters=self.svm)


def run_method(home: Home, method: str, parameters: MethodParameters) -> Replay:
    """Replay `home` with `method`. A published method uses no labels or planned visits."""
    settings = parameters.create_settings(method)
    if method.endswith(PUBLISHED_SUFFIX):
        result = replay(home.layout, home.changes, settings)
        return apply_published_method(result, encode_minutes(home), parameters.entropy)
    return replay(
        home.layout, home.changes, settings, home.diary, plans=home.plans, answers=home.answers
    )
