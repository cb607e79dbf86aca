"""The detector's settings. All are set by hand.

A frame is two minutes. Evidence, logits and logit penalties are natural logarithms of odds.
"""

# ruff: noqa: RUF009  (the defaults are immutable named tuples)

from dataclasses import dataclass
from typing import NamedTuple

from .weights import FITTED_WEIGHTS, Weights


class Prior(NamedTuple):
    """A prior mean, and its weight as a number of days (rates) or of events (fractions)."""

    mean: float
    weight: float


class Thresholds(NamedTuple):
    """Thresholds on the probability of a visitor."""

    presence: float
    """Probability at which "visitor present" switches on."""
    logging: float
    """Probability at which a visit that has ended is logged."""
    absence: float
    """Probability below which "visitor present" switches off, and a logged visit is withdrawn."""


class DevicePrior(NamedTuple):
    """The prior of one kind of device observation, in one duration bin."""

    visitor_rate: float
    """Fraction of frames with a visitor, or of arrivals, that have the observation."""
    alone_rate: float
    """Fraction of frames without a visitor, or of the resident's openings, that have it."""
    weight: float
    """Factor on the log-likelihood ratio. Lower where one error spans several frames."""
    margin: float = 0
    """Subtracted from the log-likelihood ratio, so that weak observations do not accumulate."""


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """Every tuning value of the detector. Use `dataclasses.replace` to sweep one."""

    # State durations
    absence_minutes: tuple[float, float] = (12, 150)
    """Mean duration of a short and of a long absence."""
    short_absence_fraction: float = 0.4
    """Fraction of departures that start a short absence."""
    visit_minutes: tuple[float, ...] = (14, 30, 75, 200, 600, 5000)
    """Mean duration of each class of visit in `ARRIVALS`."""
    visit_class_fractions: tuple[float, ...] = (0.15, 0.3, 0.3, 0.2, 0.03, 0.002)
    """Prior fraction of visits in each class."""
    opening_pair_minutes: tuple[float, float] = (10, 46)
    """Mean time between two related openings without a visitor, for short and long pairs."""
    side_visit_minutes: float = 30
    """Mean duration of a visit through a door that has no sensor."""
    companion_minutes: float = 400
    """Mean stay of a visitor who enters and leaves during the resident's own openings."""
    latch_minutes: float = 120
    """Mean time for which a motion sensor stays latched on."""
    latches_per_day: float = 0.15
    overnight_exit_rate: float = 0.001
    """Probability per frame that an overnight stay becomes a daytime visit, or a stay of days."""
    stay_on_rates: tuple[float, float] = (0.002, 0.03)
    """Probability per frame that a visit becomes an overnight stay: base, and added at night."""

    # Event rates, per day
    visits: Prior = Prior(0.7, 3)
    side_visits: Prior = Prior(0.1, 3)
    absences: Prior = Prior(1.2, 2)
    idle_openings: Prior = Prior(2, 2)
    """Openings at which nobody enters or leaves."""
    opening_pairs: Prior = Prior(1, 5)
    """Pairs of idle openings, for each of the short and the long kind."""
    idle_openings_with_visitor: float = 2
    """Added to `idle_openings` during a visit."""
    max_visits_per_day: float = 6
    opening_clustering: tuple[float, ...] = (40, 25, 12, 4, 2, 1.3, 1, 1)
    """Prior factor on `idle_openings`, by bin of the time since the previous opening."""
    time_of_day_bandwidth_hours: float = 0.6
    """Standard deviation of the kernel that smooths event counts over the time of day."""
    time_of_day_prior_count: float = 6
    """Number of events at which the home's daily profile has the weight of the prior."""
    weekday_prior_count: float = 2
    """The same for the profile of one weekday."""

    # Event fractions
    joint_departures: Prior = Prior(0.1, 20)
    """Visits that end with the resident leaving too."""
    joint_arrivals: Prior = Prior(0.04, 20)
    """Absences that end with a visitor entering too."""
    companions: Prior = Prior(0.15, 60)
    """The resident's own openings at which a companion enters."""
    companion_warmup_days: float = 9
    """Days of data over which `companions` rises from 0, since only motion can show them."""
    guest_joint_departure_weight: float = 0.3
    """Weight of an overnight guest leaving with the resident. Leaving alone has about 1."""
    empty_idle_opening_weight: float = 0.03
    """Factor on `idle_openings` while the home is empty."""
    missed_openings: Prior = Prior(0.005, 30)
    """Entries and exits that a working door sensor does not report."""
    missed_exit_factor: float = 2
    """Factor on `missed_openings` for the end of a visit and both ends of an absence."""
    resident_arrival_weight: float = 0.05
    """Factor on the arrival rate of visitors while a resident is reported to return."""

    # Door event classifier
    door_prior_count: float = 5
    """Number of events of one class at which their own features have the weight of the prior."""
    door_room_weight: float = 0.7
    """Factor on each room's evidence, since rooms are correlated."""
    max_door_evidence: float = 3

    # Overlay classifier
    l2_penalty: float = 0.25
    max_samples: int = 4000
    """Maximum number of one-person windows, and of visit windows."""
    min_overlays: int = 3000
    """With fewer one-person windows than this, each is used in several overlays."""
    visit_samples: Prior = Prior(0.15, 400)
    """Maximum weight of visit windows in the positive class, and the count that gives half."""
    max_excluded_fraction: float = 0.15
    """Fraction of one-person windows that suspected visits may exclude, to limit feedback."""
    max_planned_fraction: float = 0.75
    """Planned visits are excluded from the one-person windows unless they cover more than this."""
    initial_pair_exclusion: float = 0.6
    """Probability of excluding a window between two isolated openings, on the first day."""
    pair_exclusion_days: float = 10
    """Days of data over which `initial_pair_exclusion` falls to 0."""
    small_sample_logit_penalty: float = 0.3
    """Applies to a classifier without samples, and falls to 0 at `max_samples`."""

    # Emissions
    frame_weight: float = 0.4
    """Factor on a window's log-likelihood ratio, since each movement is in 2.7 windows."""
    logit_range: tuple[float, float] = (-5, 4)
    visitor_visibility: float = 0.5
    """Fraction of the time in which a visitor causes motion."""
    guest_visibility: float = 0.3
    """The same for an overnight guest."""
    long_visit_logit_penalty: float = 0.1
    side_visit_logit_penalty: float = 0.3
    night_logit_penalty: float = 1
    """Applies to an overnight guest while the resident is usually asleep."""
    doorless_logit_penalty: float = 0.22
    household_logit_penalty: float = 0.6
    """Applies while several residents may be at home."""
    household_stay_penalty: float = 0.03
    """Evidence per frame against a guest or companion while several residents may be at home."""
    awake_weights: tuple[float, float] = (0.8, 0.08)
    """Factor on the probability that a guest is awake: normally, and after a quiet hour."""
    max_inactive_frames: int = 10
    """After this many inactive frames, inactivity is no evidence of the number of people."""
    empty_evidence_weight: float = 0.7
    """Factor on the log-likelihood ratio of an empty home."""
    reference_evidence: float = 1.2
    """The evidence that 3% of a typical resident's half hours alone reach."""
    max_evidence_gain: float = 2
    """Maximum factor on the evidence in a home whose evidence scale is below 1."""

    # Devices
    counter_priors: tuple[DevicePrior, ...] = (
        DevicePrior(0.03, 0.01, 1.2, 1),
        DevicePrior(0.04, 0.008, 1.2, 1),
        DevicePrior(0.06, 0.005, 0.9, 1),
        DevicePrior(0.06, 0.002, 0.75, 1),
        DevicePrior(0.04, 0.001, 0.13, 1),
    )
    """One for each duration bin, as in the next four fields."""
    phone_priors: tuple[DevicePrior, ...] = (
        DevicePrior(0.05, 0.001, 0.25),
        DevicePrior(0.05, 0.001, 0.02),
    )
    tag_priors: tuple[DevicePrior, ...] = (DevicePrior(0.03, 0.0005, 0.4),)
    doorbell_priors: tuple[DevicePrior, ...] = (DevicePrior(0.5, 0.15, 1),)
    lock_priors: tuple[DevicePrior, ...] = (DevicePrior(0.02, 0.05, 1),)
    device_prior_frames: tuple[float, float] = (200, 2000)
    """Weight of the priors of counters, phones and tags: frames with a visitor, and alone."""
    device_prior_openings: tuple[float, float] = (4, 10)
    """Weight of the priors of doorbells and locks: arrivals, and the resident's openings."""
    counter_silence_weight: float = 0.3
    """Factor on the evidence from a working counter that reports no extra person."""
    doorbell_silence_weight: float = 0.7
    """Factor on the evidence from an opening without a ring."""
    max_device_evidence: float = 4
    """Maximum log-likelihood ratio of one observation."""
    max_device_arrival_evidence: float = 2.5
    """Maximum evidence for an arrival from the doorbell and the lock together."""
    uncorroborated_device_weight: float = 0.25
    """Factor on device evidence when there is no recent opening and no suspected visitor."""

    # Training schedule
    max_training_days: int = 28
    """Days of data that are kept. Gaps do not count."""
    retention_days: int = 34
    """Frames are deleted this many days after the end of their UTC day, also during a gap."""
    min_training_days: float = 2
    """Days of data before the first fit."""
    warmup_days: float = 7
    """Until this many days of data, each daily fit uses all frames and refits the classifier."""
    refit_days: float = 4
    """Days of data between fits of the overlay classifier after the warm-up."""
    initial_em_iterations: int = 3
    training_lag_frames: int = 90
    """The newest frames, whose posteriors are still uncertain, are not trained on."""

    # Smoothing
    smoothing_lag_frames: int = 600
    """Number of past frames whose posteriors are revised."""
    max_bridged_gap_frames: int = 10
    """After a longer gap in the data, the filter restarts from the initial distribution."""
    empty_threshold: float = 2 / 3
    """Probability above which the home is reported as empty."""
    suspicion_threshold: float = 0.05
    """Filtered probability above which a visitor is suspected."""
    active_update_frames: int = 7
    """Update interval during a visit, and while one is suspected."""
    idle_update_frames: int = 30
    """Update interval at all other times."""

    # Candidate visits
    weights: Weights = FITTED_WEIGHTS
    door_event_gap_seconds: float = 75
    """Openings and closings at most this far apart are one door event. Less than one frame."""
    min_visit_seconds: float = 240
    decision_delay_frames: int = 6
    """Frames after a door event until the visits that end at it are scored."""
    max_usual_idle_events: float = 4
    """Door events per day at which nobody enters or leaves, above which candidates lose odds."""
    drift_frames: int = 150
    """Number of recent frames with motion from which the logit shift is estimated."""
    drift_quantile: float = 0.8
    drift_reference_logit: float = 0.5
    """The logit shift is the excess of `drift_quantile` of the recent logits over this."""

    # Labels
    label_error_rate: float = 0.1
    """Probability that a label is wrong."""
    label_l2_penalty: float = 10
    """Precision of the prior on the offset to each standardized weight."""
    label_bias_l2_penalty: float = 2

    # Segmentation
    cautious: Thresholds = Thresholds(0.8, 0.5, 0.4)
    balanced: Thresholds = Thresholds(0.5, 0.25, 0.2)
    eager: Thresholds = Thresholds(0.3, 0.15, 0.1)
    hsmm_logit_penalties: tuple[float, float] = (1.3, 1.7)
    """Subtracted from the occupancy model's log odds of a visitor: without a door, and with."""
    finalization_frames: int = 180
    """This long after its end, a visit is no longer logged or withdrawn."""
    min_stay_frames: int = 150
    """A longer visit is a stay."""
