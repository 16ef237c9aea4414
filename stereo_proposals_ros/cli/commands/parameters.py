"""`stereo-proposals parameters`: print the parameter reference, generated from the schema."""

import argparse
from dataclasses import fields

from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.parameters.schema import ParameterSpec
from stereo_proposals_ros.parameters.stream import StreamParams

_INTRODUCTION = """\
# Parameters

<!-- Regenerate with: scripts/env stereo-proposals parameters > docs/parameters.md -->

A parameter has the same name, range and meaning in every interface. An out-of-range value is
rejected with an error that states the valid range.

| Interface | How to set a parameter |
|---|---|
| Python | `Params(max_proposals=20)` |
| Command line | `-p max_proposals:=20`, or `--params-file config/default.yaml` |
| Node, at startup | `--ros-args -p max_proposals:=20`, or `--ros-args --params-file FILE` |
| Node, at runtime | `ros2 param set /stereo_proposals max_proposals 20` |
"""
_TABLE_HEADER = '| Name | Type | Default | Range | Effect |\n|---|---|---|---|---|\n'
# Each class extends the previous one, so the first class with a parameter determines its scope.
_SCOPE_DESCRIPTIONS = {
    Params: 'These parameters apply to the Python API, the command line and the node.',
    StreamParams: 'These parameters apply to the command line and the node.',
    NodeParams: 'These parameters apply to the node.',
}
_TYPE_NAMES = {bool: 'bool', int: 'integer', float: 'double', str: 'string'}


def run_command(args: argparse.Namespace) -> int:
    print(format_parameter_reference(), end='')
    return 0


def format_parameter_reference() -> str:
    """Return the Markdown text of docs/parameters.md."""
    sections: dict[tuple[str, str], list[ParameterSpec]] = {}
    for spec in NodeParams.get_specs():
        sections.setdefault((spec.group, _describe_scope(spec)), []).append(spec)
    parts = [_INTRODUCTION]
    for (group, scope), specs in sections.items():
        parts.append(f'\n## {group.capitalize()}\n\n{scope}\n\n{_TABLE_HEADER}')
        parts.extend(map(_format_row, specs))
    return ''.join(parts)


def _describe_scope(spec: ParameterSpec) -> str:
    return next(
        description
        for params_class, description in _SCOPE_DESCRIPTIONS.items()
        if spec.name in (field.name for field in fields(params_class))
    )


def _format_row(spec: ParameterSpec) -> str:
    type_name = _TYPE_NAMES[spec.value_type]
    default = str(spec.default) or "''"
    if spec.value_type is bool:
        default = default.lower()
    if spec.minimum is not None and spec.maximum is not None:
        value_range = f'{spec.minimum:g} to {spec.maximum:g} {spec.unit}'.strip()
    else:
        value_range = ', '.join(f'`{choice}`' for choice in spec.choices)
    description = spec.description.replace('|', r'\|')
    return f'| `{spec.name}` | {type_name} | `{default}` | {value_range} | {description} |\n'
