"""The detection methods, and their factory."""

from dataclasses import dataclass, field
from enum import StrEnum

from ..config import Layout
from .base import Detector, Sensitivity
from .baselines.hourly_measures import HourlyAggregator
from .baselines.mmpp import MmppDetector
from .baselines.svm import DEFAULT_SVM_PARAMETERS, SvmDetector, SvmParameters
from .baselines.threshold import ThresholdDetector
from .hsmm.detector import HsmmDetector
from .hsmm.hyperparameters import Hyperparameters


class Method(StrEnum):
    """The selectable detection methods."""

    AUTO = "auto"
    SHEN = "shen"
    PEREN = "peren"
    MPE = "mpe"
    SVM = "svm"
    MOBILITY = "mobility"
    MMPP = "mmpp"


@dataclass(frozen=True)
class DetectionSettings:
    """The options that select and tune the detector."""

    method: Method = Method.AUTO
    sensitivity: Sensitivity = Sensitivity.BALANCED
    residents_confirmed: bool = False
    """The user confirmed the resident count, which disables the check for extra residents."""
    hyperparameters: Hyperparameters = field(default_factory=Hyperparameters)
    """Those of the automatic method. They are not stored with its model."""
    svm_parameters: SvmParameters = DEFAULT_SVM_PARAMETERS


def create_detector(
    settings: DetectionSettings, layout: Layout, hours: HourlyAggregator
) -> Detector:
    """Return an untrained detector. The caller adds each batch to `hours` before passing it on."""
    match settings.method:
        case Method.AUTO:
            return HsmmDetector(
                layout, settings.sensitivity, settings.residents_confirmed, settings.hyperparameters
            )
        case Method.SVM:
            return SvmDetector(layout, settings.svm_parameters)
        case Method.MMPP:
            return MmppDetector(layout)
        case _:
            return ThresholdDetector(settings.method, hours)
