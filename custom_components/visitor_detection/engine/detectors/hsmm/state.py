"""The detector's persistent state. Field names are stored keys."""

from dataclasses import dataclass

from ..base import Question
from .adaptation import Adaptation
from .devices import DeviceState
from .frame_builder import FrameBuilderState
from .frames import FrameTableState
from .segmenter import SegmenterState
from .smoother import SmootherState
from .training import TrainerState


@dataclass
class Progress:
    """The detector's position in the input, and the inputs of its update schedule."""

    observed_seconds: int = 0
    """Total time with data."""
    observed_until: int = 0
    interrupted: bool = True
    """There is a gap that is too long to bridge. No frames are kept until it ends."""
    last_opening_time: float = 0
    resident_return_time: int = 0
    """When one of several residents was reported home, until that is matched. Otherwise 0."""
    last_update_frame: int = 0
    """The frame number of the last update. 0 requests an update."""
    visit_pending: bool = False
    """The last update's newest frames may belong to a visit that is not decided yet."""
    labels_checksum: int = 0
    """Of the labels that the adaptation was fitted to."""
    home_empty: bool = False
    """As reported by the last update."""


@dataclass
class DetectorState:
    """The state of each stage."""

    residents: int
    progress: Progress
    frame_builder: FrameBuilderState
    frame_table: FrameTableState
    devices: DeviceState
    trainer: TrainerState
    smoother: SmootherState
    segmenter: SegmenterState
    adaptation: Adaptation
    questions: tuple[Question, ...]
