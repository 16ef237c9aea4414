"""Parse user-supplied text files, with error messages that include the path and line number."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

type YamlValue = str | list[YamlValue] | YamlMapping
type YamlMapping = dict[str, YamlValue]

# Spreadsheet error values, such as #N/A and #DIV/0!, are not comments.
_COMMENT_PATTERN = re.compile(r'#(?!N/A|[A-Z/0]+[!?]).*')


def get_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that orders name_2 before name_10."""
    parts = re.split(r'(\d+)', name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding='utf-8-sig')
    except UnicodeDecodeError:
        raise ValueError(f'{path} is not UTF-8 text') from None


def read_rows(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (location, text) for each line, skipping # comments and blank lines.

    The location has the form 'PATH, line N' and is intended for error messages.
    """
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if text := _COMMENT_PATTERN.sub('', line).strip():
            yield f'{path}, line {line_number}', text


def parse_numbers(tokens: Iterable[YamlValue], location: str) -> list[float]:
    """Convert `tokens` to finite floats. `location` is the prefix of error messages."""
    values = []
    for token in tokens:
        try:
            # A YAML list or mapping raises TypeError.
            value = float(token)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise ValueError(f'{location}: {token!r} is not a number such as 12.5') from None
        if not math.isfinite(value):
            raise ValueError(f'{location}: {token!r} is not a finite number')
        values.append(value)
    return values


class _StringLoader(yaml.BaseLoader):
    """Loads every scalar as a string, ignores tags and rejects duplicate keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        seen_keys = set()
        for key_node, _ in node.value:
            if key_node.value in seen_keys:
                raise yaml.MarkedYAMLError(
                    problem=f'duplicate key {key_node.value}', problem_mark=key_node.start_mark
                )
            seen_keys.add(key_node.value)
        return mapping


def parse_yaml(text: str, path: Path) -> Iterator[YamlValue]:
    """Yield the non-empty documents in `text`, with all scalars as strings.

    Callers convert each value to its expected type, because the implicit typing of YAML 1.1 is
    unsuitable: it parses 1e-05 as a string and 010 as 8. `path` is used in error messages.
    """
    try:
        yield from filter(None, yaml.load_all(text, _StringLoader))
    except yaml.MarkedYAMLError as error:
        line_suffix = f', line {error.problem_mark.line + 1}' if error.problem_mark else ''
        raise ValueError(f'{path}{line_suffix} is not valid YAML: {error.problem}') from None
    except yaml.YAMLError as error:
        raise ValueError(f'{path} is not valid YAML: {error}') from None
