"""Running the OpenBLAS of NumPy and SciPy on Keel."""

import importlib
import sys
import warnings

from keel._native import Error, c_text, check, lib

__all__ = ["install"]


def install() -> bool:
    """Sends NumPy's threaded BLAS calls to Keel, and SciPy's if `scipy.linalg` has been imported.

    A BLAS that cannot run on Keel keeps its own threads: a `RuntimeWarning` says why, and the
    result is False. Call it while no other thread is in a BLAS call.
    """
    # Extension modules that link each package's BLAS; the wheels have a copy each.
    users = {"NumPy": "numpy.linalg._umath_linalg"}
    if "scipy.linalg" in sys.modules:
        users["SciPy"] = "scipy.linalg.cython_blas"
    all_installed = True
    for package, module in users.items():
        path = str(importlib.import_module(module).__file__)
        try:
            check(lib.keel_openblas_install(c_text(path, "the module's path")))
        except Error as error:
            warnings.warn(f"{package} does not run on Keel: {error}", RuntimeWarning, stacklevel=2)
            all_installed = False
    return all_installed
