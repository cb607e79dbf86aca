"""A simulated recording, split into recorded history and changes to play live."""

from dataclasses import dataclass, replace
from itertools import pairwise

from tools.simulator import Recording, Scenario, simulate
from visitor_detection.engine.preprocessing.frames import Change
from visitor_detection.engine.units import DAY, MINUTE, Interval

LEAD_IN = 20 * MINUTE
CANDIDATE_DAYS = 7
DAYS_AFTER = 3


@dataclass(frozen=True)
class Playback:
    """The changes from `history_start` to `live_start` are preloaded into the recorder.

    Later ones are played live. `visit` is the interval of the first visit among them.
    """

    recording: Recording
    history_start: float
    live_start: float
    visit: Interval

    def __post_init__(self) -> None:
        """Reject unsorted changes: the clock never goes back, so they would be applied late."""
        for previous, change in pairwise(self.recording.changes):
            if change[0] < previous[0]:
                raise ValueError(
                    f"recording.changes must be sorted by time, but {change} follows {previous}"
                )

    def get_states_at(self, time: float) -> list[Change]:
        states = {
            key: state for changed_at, key, state in self.recording.changes if changed_at <= time
        }
        return [(time, key, state) for key, state in states.items()]

    def get_changes(self, after: float, until: float) -> list[Change]:
        return [change for change in self.recording.changes if after < change[0] <= until]

    def shift(self, seconds: float, time_zone: str) -> Playback:
        """Return a copy with all times moved by `seconds`, in `time_zone`."""
        recording = replace(
            self.recording,
            time_zone=time_zone,
            changes=[(time + seconds, key, state) for time, key, state in self.recording.changes],
            visits=[
                visit._replace(start=visit.start + seconds, end=visit.end + seconds)
                for visit in self.recording.visits
            ],
        )
        visit = (self.visit[0] + seconds, self.visit[1] + seconds)
        return Playback(recording, self.history_start + seconds, self.live_start + seconds, visit)


def create_playback(history_days: int) -> Playback:
    """Return a playback that goes live `LEAD_IN` seconds before an easily detected visit.

    That visit is the most active one of 18 to 45 minutes with no other door opening near it.
    """
    days = history_days + 1 + CANDIDATE_DAYS
    scenario = Scenario(days=days + DAYS_AFTER)
    recording = simulate(scenario)
    onsets = [(time, key) for time, key, state in recording.changes if state]
    openings = [time for time, key in onsets if key in recording.doors]

    def is_isolated(start: float, end: float) -> bool:
        return sum(start - 2 * LEAD_IN < time < end + 2 * LEAD_IN for time in openings) == 2

    def compute_onset_rate(visit: Interval) -> float:
        start, end = visit
        return sum(start < time < end for time, _ in onsets) / (end - start)

    candidates = [
        (start, end)
        for start, end, *_ in recording.visits
        if history_days + 1 < (start - scenario.start) / DAY < days
        and 18 * MINUTE < end - start < 45 * MINUTE
        and is_isolated(start, end)
    ]
    visit = max(candidates, key=compute_onset_rate)
    return Playback(recording, visit[0] - history_days * DAY, visit[0] - LEAD_IN, visit)
