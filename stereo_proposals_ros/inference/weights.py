"""Read and write weights files, which are NumPy .npz archives without pickled objects."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from stereo_proposals_ros.runtime.files import create_file

FORMAT_VERSION = 1
MAX_UNCOMPRESSED_BYTES = 64 * 2**20
BUNDLED_WEIGHTS_DIRECTORY = Path(__file__).parents[1] / 'weights'

_FORMAT_VERSION_KEY = 'format_version'
_METHOD_KEY = 'method'
# NumPy writes only these two. Other decompressors raise exception types that are not handled here.
_COMPRESSION_TYPES = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}

type WeightArrays = dict[str, np.ndarray]


def write_weights(path: Path, method: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Write `arrays` to a new weights file. Raise FileExistsError if `path` exists."""
    metadata = {_FORMAT_VERSION_KEY: np.array(FORMAT_VERSION), _METHOD_KEY: np.array(method)}
    entries = {**metadata, **arrays}
    with create_file(path, 'xb') as file:
        np.savez_compressed(file, **entries)  # type: ignore[arg-type]


def read_weights(path: str, method: str, shapes: Mapping[str, tuple[int, ...]]) -> WeightArrays:
    """Return the arrays named in `shapes` as float32. An empty `path` selects the bundled file."""
    source = Path(path).expanduser() if path else BUNDLED_WEIGHTS_DIRECTORY / f'{method}.npz'
    try:
        _validate_archive(source)
        with np.load(source, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive}
        _validate_metadata(arrays, method)
        _validate_arrays(arrays, shapes)
        return {name: arrays[name].astype(np.float32, order='C') for name in shapes}
    except OSError as error:
        raise ValueError(f'weights {source} cannot be read: {error.strerror or error}') from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError) as error:
        raise ValueError(f'weights {source} is corrupt or not a weights file: {error}') from error
    except ValueError as error:
        raise ValueError(f'weights {source} cannot be used: {error}') from error


def _validate_archive(path: Path) -> None:
    """Check the size and compression of the ZIP entries before any of them is decompressed."""
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    byte_count = sum(entry.file_size for entry in entries)
    if byte_count > MAX_UNCOMPRESSED_BYTES:
        raise ValueError(
            f'its uncompressed size of {byte_count} bytes exceeds the limit of '
            f'{MAX_UNCOMPRESSED_BYTES}'
        )
    if any(entry.compress_type not in _COMPRESSION_TYPES for entry in entries):
        raise zipfile.BadZipFile('an entry is neither stored nor deflated')


def _validate_metadata(arrays: WeightArrays, method: str) -> None:
    if _FORMAT_VERSION_KEY not in arrays:
        raise ValueError('it has no format version; create the file with `stereo-proposals train`')
    version = arrays[_FORMAT_VERSION_KEY]
    if version.tolist() != FORMAT_VERSION:
        raise ValueError(
            f'its format version is {version}, and this release reads version {FORMAT_VERSION}'
        )
    stored_method = arrays.get(_METHOD_KEY)
    if str(stored_method) != method:
        raise ValueError(f'it is for method {stored_method}, not {method}')


def _validate_arrays(arrays: WeightArrays, shapes: Mapping[str, tuple[int, ...]]) -> None:
    for name, shape in shapes.items():
        array = arrays.get(name)
        if array is None or array.shape != shape or array.dtype.kind not in 'fiu':
            raise ValueError(f'it has no numeric array {name} of shape {shape}')
        # This also rejects finite values that would overflow float32.
        if not (np.abs(array.astype(float)) <= np.finfo(np.float32).max).all():
            raise ValueError(f'its array {name} contains NaN or infinity')
