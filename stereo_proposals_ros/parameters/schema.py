"""Declare each parameter once, as a dataclass field with a description, range and unit."""

import math
import numbers
import os
from dataclasses import dataclass, field, fields
from typing import cast

type ParameterValue = bool | int | float | str

# For each parameter type: the class that values must have, and its name in error messages.
_ACCEPTED_TYPES: dict[type, tuple[type, str]] = {
    bool: (bool, 'true or false'),
    int: (numbers.Integral, 'an integer'),
    float: (numbers.Real, 'a number'),
    str: (str, 'a string'),
}


@dataclass(frozen=True)
class ParameterSpec:
    """The default value, documentation and constraints of one parameter."""

    name: str
    default: ParameterValue
    description: str
    group: str
    minimum: float | None = None
    maximum: float | None = None
    unit: str = ''
    choices: tuple[str, ...] = ()

    @property
    def value_type(self) -> type:
        return type(self.default)

    def validate_value(self, value: object) -> ParameterValue:
        """Return `value` converted to `value_type`, or raise a ValueError if it is invalid."""
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        accepted_type, type_name = _ACCEPTED_TYPES[self.value_type]
        # bool is a subclass of int, so the isinstance check alone would accept it as a number.
        is_unexpected_bool = isinstance(value, bool) and self.value_type is not bool
        if not isinstance(value, accepted_type) or is_unexpected_bool:
            raise ValueError(f'{self.name} must be {type_name}, not {value!r}')
        if self.choices and value not in self.choices:
            raise ValueError(
                f'{self.name} must be one of {", ".join(self.choices)}, not {value!r}'
            )
        minimum = -math.inf if self.minimum is None else self.minimum
        maximum = math.inf if self.maximum is None else self.maximum
        if self.value_type in (int, float) and not minimum <= cast(float, value) <= maximum:
            raise ValueError(f'{self.name} must be between {minimum} and {maximum}, not {value!r}')
        return self.value_type(value)


def declare_field[Value: (bool, int, float, str)](
    default: Value,
    description: str,
    *,
    group: str,
    minimum: float | None = None,
    maximum: float | None = None,
    unit: str = '',
    choices: tuple[str, ...] = (),
) -> Value:
    """Declare a field of a `ParameterSet`. The arguments become its `ParameterSpec`."""
    metadata = {
        'description': description,
        'group': group,
        'minimum': minimum,
        'maximum': maximum,
        'unit': unit,
        'choices': choices,
    }
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class ParameterSet:
    """The base class of immutable parameter sets. It validates every value on construction."""

    @classmethod
    def get_specs(cls) -> list[ParameterSpec]:
        return [
            ParameterSpec(item.name, cast(ParameterValue, item.default), **item.metadata)
            for item in fields(cls)
        ]

    def __post_init__(self) -> None:
        for spec in self.get_specs():
            object.__setattr__(self, spec.name, spec.validate_value(getattr(self, spec.name)))
