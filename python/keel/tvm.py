"""Running TVM's parallel loops on Keel, with no LD_PRELOAD."""

import warnings

# First, because after `keel.install()` this import sets off that of `keel._tvm`.
import tvm  # noqa: F401

from keel import _tvm

__all__ = ["install"]


def install() -> None:
    """Sends the launches of TVM's modules to Keel, from now on.

    That includes modules that are already loaded from files. One that was compiled in memory and
    has been used stays on TVM's pool, and a `RuntimeWarning` says so. `tvm.runtime.num_threads()`
    and the `runtime.config_threadpool` function reach Keel too. A second call changes nothing.
    """
    for complaint in _tvm.install():
        warnings.warn(complaint, RuntimeWarning, stacklevel=2)
