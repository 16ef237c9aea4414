"""The decorators that compile functions with numba. All compiler options are set here."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher

# A compiled function is specialized for the scalar width that its caller passes.
type FloatScalar = float | np.floating
type IntScalar = int | np.integer

# fastmath is off: NaN marks invalid values, and results must not depend on reassociation.
_NUMBA_OPTIONS = {'nogil': True, 'error_model': 'numpy', 'no_cfunc_wrapper': True}
_PACKAGE_DIRECTORY = Path(__file__).parent.parent


def kernel(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that Python calls. It releases the GIL and is cached where possible."""
    # numba names a cache file after the function, and invalidates it only when the function's own
    # source file changes. The suffix adds every other module and bounds checking to the cache key.
    bounds_check_suffix = '_checked' if numba.config.BOUNDSCHECK else ''
    function.__qualname__ += f'_{_hash_package_sources()}{bounds_check_suffix}'
    dispatcher = numba.njit(**_NUMBA_OPTIONS)(function)
    # Without a writable cache directory, the function is compiled in every process.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


def inline(function: Callable[..., object]) -> Dispatcher:
    """Compile a function that only compiled code calls, and inline it there.

    Reference counting is disabled, so the function cannot allocate arrays.
    """
    decorator = numba.njit(**_NUMBA_OPTIONS, forceinline=True, _nrt=False, no_cpython_wrapper=True)
    return decorator(function)


@functools.cache
def _hash_package_sources() -> str:
    """Hash every module of the package, since a kernel may inline code from any of them."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE_DIRECTORY.rglob('[!.]*.py')):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:10]
