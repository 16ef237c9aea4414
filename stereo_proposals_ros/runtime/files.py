"""Create output files without overwriting existing ones."""

import os
from pathlib import Path
from typing import IO, BinaryIO, Literal, TextIO, overload


def validate_output_paths(*paths: Path | None) -> None:
    """Raise a ValueError if a path exists, is given twice or cannot be created. None is skipped.

    Commands call this first, so that they fail before they process any input.
    """
    resolved_paths: set[Path] = set()
    for path in paths:
        if path is None:
            continue
        if os.path.lexists(path):
            raise ValueError(
                f'{path} exists and is not overwritten: remove it or choose another path'
            )
        if path.resolve() in resolved_paths:
            raise ValueError(f'{path} is named for two outputs: give each a different path')
        resolved_paths.add(path.resolve())
        ancestor = next(parent for parent in path.absolute().parents if parent.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
            raise ValueError(f'cannot write {path}: {ancestor} is not a writable directory')


@overload
def create_file(path: Path, mode: Literal['x'] = 'x') -> TextIO: ...
@overload
def create_file(path: Path, mode: Literal['xb']) -> BinaryIO: ...
def create_file(path: Path, mode: str = 'x') -> IO[str] | IO[bytes]:
    """Open a new file, and create its parent directories if necessary. Text is UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open(mode, encoding=None if 'b' in mode else 'utf-8')
