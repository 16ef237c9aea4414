"""Console output: single-line messages on stderr and text tables for stdout."""

import sys
from collections.abc import Iterable, Sequence

PROGRAM_NAME = 'stereo-proposals'


def print_message(message: str) -> None:
    """Print `message` to stderr as a single line.

    Control characters are escaped, because file and topic names may contain any character.
    """
    line = ''.join(
        character if character.isprintable() else ascii(character)[1:-1]
        for character in ' '.join(message.splitlines())
    )
    print(f'{PROGRAM_NAME}: {line}', file=sys.stderr)


def format_table(rows: Iterable[Sequence[str]]) -> str:
    """Return `rows` as text, with the first column left-aligned and the others right-aligned."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return '\n'.join(
        '  '.join([label.ljust(widths[0]), *map(str.rjust, values, widths[1:])]).rstrip()
        for label, *values in table
    )
