"""Source discovery from names, areas and history."""

from datetime import UTC

import pytest

from visitor_detection.engine.discovery.suggestions import (
    EntityInfo,
    ExclusionReason,
    infer_entity_info,
    suggest_sources,
)
from visitor_detection.engine.units import DAY, HOUR, MINUTE

HALL, LOUNGE = ROOMS = [
    EntityInfo(f"binary_sensor.{area.lower()}", "", "motion", area) for area in ("Hall", "Lounge")
]


def make_door(name, area=None):
    return EntityInfo(f"binary_sensor.{name.lower().replace(' ', '_')}", name, "door", area)


def get_object_ids(entity_ids):
    return [entity_id.split(".")[1] for entity_id in entity_ids]


def build_histories(*activations):
    """Return five days on which each entity is on for ten seconds at each of its times."""
    histories = {}
    for day in range(5):
        for entity, time in sorted(activations, key=lambda activation: activation[1]):
            changes = histories.setdefault(entity.id, [(0, entity.id, False)])
            start = day * DAY + time
            changes += [(start, entity.id, True), (start + 10, entity.id, False)]
    return histories


def build_absence(entrance, start=10 * HOUR, end=12 * HOUR):
    return (HALL, start - 20), (entrance, start), (entrance, end), (HALL, end + 3)


@pytest.mark.parametrize(
    ("doors", "entrances"),
    [
        (["Front room door", "Hallway door contact"], ["hallway_door_contact"]),
        (["Front door", "Hallway door", "Kitchen back door"], ["front_door", "kitchen_back_door"]),
        (["Back door", "Hall door"], ["back_door", "hall_door"]),
        (["Front room door"], []),
        (["Front window", "Front gate", "Front bedroom door", "Fridge door"], []),
        (["Haustür", "Wohnzimmertür"], ["haustür"]),
        (["Porte d'entrée", "Porte du salon"], ["porte_d'entrée"]),
    ],
)
def test_entrances_are_found_by_name(doors, entrances):
    assert (
        get_object_ids(suggest_sources([make_door(name, "Lounge") for name in doors]).doors)
        == entrances
    )


def test_entrance_is_found_by_absences():
    kitchen = make_door("Kitchen door")
    hall = make_door("Hall door")
    other_activations = [(hall, 10 * HOUR - 30), (hall, 12 * HOUR + 15), (LOUNGE, 12 * HOUR + 20)]
    other_activations.append((LOUNGE, 11 * HOUR))  # A false onset.
    assert suggest_sources([*ROOMS, kitchen, hall]).doors == [hall.id]
    proposal = suggest_sources(
        [*ROOMS, kitchen, hall], build_histories(*build_absence(kitchen), *other_activations), UTC
    )
    assert proposal.doors == [kitchen.id]
    assert proposal.excluded == {hall.id: ExclusionReason.NEVER_EMPTIES}


def test_sleep_behind_door_is_not_absence():
    first = make_door("Door 1")
    second = make_door("Door 2")
    nap = [
        (second, 14 * HOUR),
        (LOUNGE, 14 * HOUR + 5),
        (LOUNGE, 15 * HOUR),
        (HALL, 15 * HOUR + 25),
        (second, 15 * HOUR + 20),
    ]
    night = [(first, 22 * HOUR), (first, 7 * HOUR), (HALL, 7 * HOUR + 3)]
    proposal = suggest_sources([*ROOMS, first, second], build_histories(*nap, *night), UTC)
    assert proposal.excluded == dict.fromkeys((first.id, second.id), ExclusionReason.UNCLEAR_DOOR)


def test_non_room_motion_sensors_are_excluded():
    proposal = suggest_sources(
        [
            EntityInfo("event.ding", "", "doorbell", "Hall", "bell"),
            EntityInfo("binary_sensor.doorbell_ding", "", "occupancy", "Hall", "bell"),
            EntityInfo("binary_sensor.front", "", "motion", "Hall", "bell"),
            EntityInfo("binary_sensor.doorbell_motion", "", "motion", "Hall"),
            EntityInfo("binary_sensor.drive", "Driveway camera", "motion", "Hall"),
            EntityInfo("binary_sensor.pir", "", None),
            EntityInfo("binary_sensor.camera", "", "motion", "Den", "camera"),
            EntityInfo("event.camera", "", "motion", "Den", "camera"),
            EntityInfo("event.lounge", "", "motion", "Lounge"),
        ]
    )
    assert proposal.rooms == {"Den": ["binary_sensor.camera"], "Lounge": ["event.lounge"]}
    assert proposal.doorbells == ["event.ding"]
    assert proposal.excluded == {
        "binary_sensor.front": ExclusionReason.DOORBELL_MOTION,
        "binary_sensor.doorbell_motion": ExclusionReason.DOORBELL_MOTION,
        "binary_sensor.drive": ExclusionReason.OUTDOORS,
        "binary_sensor.pir": ExclusionReason.NO_AREA,
        "event.camera": ExclusionReason.TWIN,
    }


def test_locks_counters_and_tags_are_suggested():
    counts = ("moving_target_count", "people_count", "target_count", "temperature")
    proposal = suggest_sources(
        [
            *ROOMS,
            make_door("Front door"),
            *map(EntityInfo, ("lock.front_door", "lock.model_3", "tag.day_carer", "tag.bins")),
            *(EntityInfo(f"sensor.{name}", area="Lounge") for name in counts),
            EntityInfo("sensor.gym_people_count"),
        ]
    )
    assert proposal.doors == ["binary_sensor.front_door", "lock.front_door"]
    assert (proposal.counters, proposal.guests) == (["sensor.people_count"], ["tag.day_carer"])
    assert suggest_sources([*ROOMS, EntityInfo("lock.model_3")]).doors == []


def test_people_are_suggested_only_if_arrivals_match_door():
    front = make_door("Front door")
    histories = build_histories(*build_absence(front), *build_absence(front, 15 * HOUR, 16 * HOUR))
    hours_at_home = {"resident": (12, 34), "carer": (15, 16), "elsewhere": (18, 32)}
    for name, hours in hours_at_home.items():
        histories[f"person.{name}"] = [(0, name, False)] + [
            (day * DAY + hour * HOUR - 2 * MINUTE, name, is_home)
            for day in range(4)
            for hour, is_home in zip(hours, (True, False), strict=True)
        ]
    proposal = suggest_sources(
        [*ROOMS, front, *(EntityInfo(f"person.{name}") for name in hours_at_home)], histories, UTC
    )
    assert (proposal.persons, proposal.guests) == (["person.resident"], ["person.carer"])


def test_sources_are_inferred_from_entity_ids():
    ids = "hall_motion hall_motion_2 hall_motion_battery gas_stove_pir bed doorbell_motion window"
    entities = [
        infer_entity_info(f"binary_sensor.{name}")
        for name in [*ids.split(), "hallway_door_contact"]
    ]
    proposal = suggest_sources(entities)
    assert {room: get_object_ids(sensors) for room, sensors in proposal.rooms.items()} == {
        "bed": ["bed"],
        "gas stove": ["gas_stove_pir"],
        "hall": ["hall_motion", "hall_motion_2"],
    }
    assert get_object_ids(proposal.doors) == ["hallway_door_contact"]
