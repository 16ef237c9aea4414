"""Read parameters from `-p name:=value` flags and from the node's YAML parameter files."""

import argparse
import difflib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from stereo_proposals_ros.cli.console import PROGRAM_NAME, print_message
from stereo_proposals_ros.datasets.text_parsing import (
    YamlMapping,
    YamlValue,
    parse_yaml,
    read_text,
)
from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.parameters.pipeline import Params
from stereo_proposals_ros.parameters.schema import ParameterSpec

_NODE_NAME = 'stereo_proposals'
_SPECS = {spec.name: spec for spec in NodeParams.get_specs()}
# ROS 2 declares these parameters on every node.
_BUILTIN_NAMES = {'use_sim_time', 'start_type_description_service', 'qos_overrides'}
_VALID_NAMES = {*_SPECS, *_BUILTIN_NAMES}
_BOOLEANS = {'true': True, 'yes': True, 'on': True, 'false': False, 'no': False, 'off': False}


class _Section(NamedTuple):
    """One `ros__parameters` mapping of a parameter file."""

    node_name: str  # fully qualified, a wildcard such as /**, or empty
    entries: YamlMapping

    @property
    def is_wildcard(self) -> bool:
        return self.node_name.endswith('*')


def read_params[P: Params](
    args: argparse.Namespace, params_class: type[P], **defaults: object
) -> P:
    """Apply `defaults`, then the parameter files in order, then the -p flags.

    A file may contain any parameter of the node. Those that `params_class` lacks are ignored.
    """
    values: dict[str, Any] = dict(defaults)
    applicable_names = {spec.name for spec in params_class.get_specs()}
    for path in args.parameter_paths:
        for name, value in _read_parameter_file(path):
            if name in applicable_names:
                values[name] = value
    for assignment in args.parameter_assignments:
        name, separator, text = (part.strip() for part in assignment.partition(':='))
        if not separator:
            raise ValueError(f'-p expects NAME:=VALUE, not {assignment!r}')
        if name not in _SPECS:
            raise ValueError(_describe_unknown_parameter(name))
        if name not in applicable_names:
            raise ValueError(f'the parameter {name} does not apply to this command')
        is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in '\'"'
        values[name] = _parse_value(_SPECS[name], text[1:-1] if is_quoted else text)
    return params_class(**values)


def _parse_value(spec: ParameterSpec, raw_value: YamlValue) -> object:
    """Convert `raw_value` to the declared type and validate it.

    A value that cannot be converted is passed on unchanged, so that validation reports it.
    """
    value: object = raw_value
    if isinstance(raw_value, str) and spec.value_type is bool:
        value = _BOOLEANS.get(raw_value.lower(), raw_value)
    elif isinstance(raw_value, str):
        with suppress(ValueError):
            value = spec.value_type(raw_value)
    return spec.validate_value(value)


def _describe_unknown_parameter(name: str) -> str:
    if matches := difflib.get_close_matches(name.lower(), _SPECS, n=1):
        return f'unknown parameter {name!r}: did you mean {matches[0]}?'
    return f'unknown parameter {name!r}: `{PROGRAM_NAME} parameters` lists the valid names'


def _read_parameter_file(path: Path) -> Iterator[tuple[str, object]]:
    """Yield (name, value) for each parameter of this node, in ascending order of precedence."""
    documents = list(parse_yaml(read_text(path), path))
    # A file without documents is rejected like a document that is not a mapping.
    for document in documents or ['']:
        if not isinstance(document, dict):
            raise ValueError(f'{path} must contain name: value entries under ros__parameters')
        for section in _select_sections(document, path):
            yield from _parse_section(section, path)


def _parse_section(section: _Section, path: Path) -> Iterator[tuple[str, object]]:
    for name, raw_value in section.entries.items():
        if name in _SPECS:
            try:
                yield name, _parse_value(_SPECS[name], raw_value)
            except ValueError as error:
                raise ValueError(f'{path}: {error}') from None
        elif name.partition('.')[0] in _BUILTIN_NAMES:
            continue
        elif section.is_wildcard:
            # The parameter may belong to another node that reads the same section.
            print_message(f'warning: {path}: {_describe_unknown_parameter(name)}')
        else:
            raise ValueError(f'{path}: {_describe_unknown_parameter(name)}')


def _select_sections(document: YamlMapping, path: Path) -> list[_Section]:
    """Return the wildcard sections, followed by this node's section.

    If the node was renamed, its section is the one that contains only valid parameter names.
    """
    sections = list(_find_sections(document, '', path))
    if not sections:
        if any(isinstance(document[name], dict) for name in document.keys() - _VALID_NAMES):
            raise ValueError(f'{path} must have a ros__parameters key below the node name')
        return [_Section('', document)]
    if top_level_names := sorted(document.keys() & _SPECS.keys()):
        raise ValueError(f'{path}: indent {top_level_names[0]} below ros__parameters')
    wildcard_sections = [section for section in sections if section.is_wildcard]
    named_sections = [section for section in sections if not section.is_wildcard]
    node_sections = [
        section for section in named_sections if section.node_name.rpartition('/')[2] == _NODE_NAME
    ]
    if not node_sections:
        node_sections = [
            section for section in named_sections if section.entries.keys() <= _VALID_NAMES
        ]
    has_candidate = node_sections or wildcard_sections or len(named_sections) == 1
    if len(node_sections) > 1 or not has_candidate:
        node_names = ', '.join(section.node_name for section in node_sections or named_sections)
        raise ValueError(
            f'{path} has sections for {node_names}: keep one, named /** or {_NODE_NAME}'
        )
    return (wildcard_sections + node_sections) or named_sections


def _find_sections(mapping: YamlMapping, node_name: str, path: Path) -> Iterator[_Section]:
    """Yield the sections in `mapping` recursively. `node_name` joins the keys above `mapping`."""
    if 'ros__parameters' in mapping:
        entries = mapping['ros__parameters'] or {}
        if not isinstance(entries, dict) or len(mapping) > 1:
            raise ValueError(f'{path}: indent each name: value entry below ros__parameters')
        yield _Section(node_name, entries)
        return
    for key, child in mapping.items():
        if isinstance(child, dict):
            yield from _find_sections(child, f'{node_name}/{key.strip("/")}', path)
