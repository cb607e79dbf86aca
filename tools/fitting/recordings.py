"""Reads a labelled recording, and replays it through the engine."""

from dataclasses import dataclass
import json
from pathlib import Path
from typing import Self
from unittest.mock import patch

import numpy as np

from cli.home import Home, read_home, read_visits
from cli.replay import Replay, replay
from visitor_detection.engine import pipeline
from visitor_detection.engine.config import Layout
from visitor_detection.engine.detectors.base import DetectorUpdate, Sensitivity
from visitor_detection.engine.detectors.hsmm import HsmmDetector, Hyperparameters
from visitor_detection.engine.detectors.hsmm.frames import Array, Frames
from visitor_detection.engine.detectors.hsmm.weights import Weights
from visitor_detection.engine.preprocessing.frames import FrameBatch
from visitor_detection.engine.units import DAY

from .evaluation import Evaluation, evaluate


class _RecordingDetector(HsmmDetector):
    """Keeps every scored frame, also after the frame table has deleted it."""

    def __init__(self, layout: Layout, hyperparameters: Hyperparameters) -> None:
        super().__init__(layout, Sensitivity.BALANCED, hyperparameters=hyperparameters)
        self.recorded: list[Frames] = []

    def transform(self, batch: FrameBatch) -> list[DetectorUpdate]:
        updates = super().transform(batch)
        frames = self._table.frames
        last_number = self.recorded[-1]["number"][-1] if self.recorded else -1
        if len(new_frames := frames[frames["scored"] & (frames["number"] > last_number)]):
            self.recorded.append(new_frames)
        return updates


@dataclass(frozen=True)
class LabelledRecording:
    """A home's directory with a `visits.csv` and an `about.json`."""

    name: str
    home: Home
    visits: Array
    """Starts and ends, shape (n_visits, 2)."""
    unscored_days: float

    @classmethod
    def read(cls, directory: Path) -> Self:
        home = read_home(directory)
        visits = np.array(read_visits(home, directory / "visits.csv")).reshape(-1, 2)
        about = json.loads((directory / "about.json").read_text())
        return cls(directory.name, home, visits, about["learning_days"])

    @property
    def flat(self) -> str:
        """The name up to its first hyphen. The recordings of one flat are left out together."""
        return self.name.partition("-")[0]

    def record_frames(self) -> Frames:
        """Return the scored frames of a replay. They do not depend on the weights."""
        _, detector = self._replay(Hyperparameters())
        return np.concatenate(detector.recorded)

    def evaluate_weights(self, weights: Weights) -> Evaluation:
        """Replay with `weights`, and compare the result with the labelled visits."""
        result, _ = self._replay(Hyperparameters(weights=weights))
        logged = [
            (visit.start, min(visit.end_or_inf, result.end), visit.confidence or 0)
            for visit in result.visits
        ]
        live = [(start, end or result.end) for start, end in result.live]
        return evaluate(
            self.visits,
            np.array(logged).reshape(-1, 3),
            np.array(live).reshape(-1, 2),
            (result.start + self.unscored_days * DAY, result.end),
        )

    def _replay(self, hyperparameters: Hyperparameters) -> tuple[Replay, _RecordingDetector]:
        home = self.home
        detector = _RecordingDetector(home.layout, hyperparameters)
        with patch.object(pipeline, "create_detector", return_value=detector):
            return replay(home.layout, home.changes, plans=home.plans), detector
