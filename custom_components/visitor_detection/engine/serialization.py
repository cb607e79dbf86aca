"""Converts dataclasses to and from JSON objects, tolerating the data of later releases.

mashumaro compiles the converter of each class on first use, so importing a class costs nothing.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import EnumType
from functools import cache, cached_property
from typing import Any, ClassVar, Self, get_args

from mashumaro.codecs import BasicDecoder, BasicEncoder
from mashumaro.dialect import Dialect
from mashumaro.exceptions import InvalidFieldValue

from .reasons import Reason
from .units import JsonObject


class UnknownEnumValueError(ValueError):
    """A stored enum value is unknown to this release."""


@dataclass(frozen=True)
class Record:
    """A row of the visit log. Unknown fields are preserved for as long as it is not replaced."""

    @cached_property
    def serialized(self) -> JsonObject:
        """Return the record as a JSON object, which the caller must not modify."""
        return serialize_record(self)

    @classmethod
    def load(cls, data: JsonObject) -> Self:
        """Create a record from `data`, and keep `data` as its serialized form."""
        record = load_record(cls, data)
        vars(record)["serialized"] = data
        return record


def serialize_record(record: Any) -> JsonObject:
    """Return a copy of a dataclass's fields by name, omitting those that equal their default."""
    return _encode(record, _RecordDialect)


def serialize_state(state: Any) -> JsonObject:
    """Return a copy of all fields of a dataclass by name, so that its defaults are free to change.

    Integer keys of a dictionary stay integers. `load_record` also accepts them as strings.
    """
    return _encode(state, _StateDialect)


def _encode(value: Any, dialect: type[Dialect]) -> JsonObject:
    data: JsonObject = _get_encoder(type(value), dialect).encode(value)  # type: ignore[arg-type]
    return data


def load_record[T](record_type: type[T], data: JsonObject) -> T:
    """Create the dataclass `record_type` from `data`, ignoring unknown keys.

    Raises UnknownEnumValueError, or ValueError or LookupError if `data` is invalid.
    """
    try:
        record: T = _get_decoder(record_type).decode(data)  # type: ignore[arg-type]
    except InvalidFieldValue as error:
        raise _convert_error(error) from None
    return record


def _convert_error(error: InvalidFieldValue) -> ValueError:
    """Return an error that names the innermost invalid field, without its private value."""
    while isinstance(error.__context__, InvalidFieldValue):
        error = error.__context__
    field_types = get_args(error.field_type) or (error.field_type,)
    field_name = f"{error.holder_class.__name__}.{error.field_name}"
    if any(isinstance(field_type, EnumType) for field_type in field_types):
        return UnknownEnumValueError(f"{field_name} has an unknown value")
    return ValueError(f"{field_name} is not of type {error.field_type_name}")


def _load_known_reasons(items: list[JsonObject]) -> tuple[Reason, ...]:
    """Skip the reasons with an unknown code, so that their visit still loads."""
    reasons = []
    for item in items:
        with suppress(UnknownEnumValueError):
            reasons.append(load_record(Reason, item))
    return tuple(reasons)


class _StateDialect(Dialect):
    serialization_strategy: ClassVar[Mapping[Any, Any]] = {  # type: ignore[misc]
        tuple[Reason, ...]: {"deserialize": _load_known_reasons}
    }


class _RecordDialect(_StateDialect):
    omit_default = True


@cache
def _get_encoder(record_type: type, dialect: type[Dialect]) -> BasicEncoder[Any]:
    return BasicEncoder(record_type, default_dialect=dialect)


@cache
def _get_decoder(record_type: type) -> BasicDecoder[Any]:
    return BasicDecoder(record_type, default_dialect=_StateDialect)


def replace_key(data: Any, old: str, new: str) -> Any:
    """Return a copy of nested lists and dicts, with every key or value `old` replaced by `new`."""
    if isinstance(data, dict):
        return {
            replace_key(key, old, new): replace_key(value, old, new) for key, value in data.items()
        }
    if isinstance(data, list):
        return [replace_key(item, old, new) for item in data]
    return new if data == old else data


def transfer_sensor_state(model_state: JsonObject, old: str, new: str) -> JsonObject:
    """Return `model_state` with the source key `old` replaced by `new`.

    The preprocessor's section is not transferred, because hold times and faults are specific to
    a device.
    """
    return {
        section: state if section == "preprocessor" else replace_key(state, old, new)
        for section, state in model_state.items()
    }
