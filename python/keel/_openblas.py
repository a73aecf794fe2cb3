"""Finding the OpenBLAS of NumPy and of SciPy."""

import importlib

from keel._native import Error, c_text, check, lib

# Extension modules that link each package's BLAS; the wheels have a copy each.
_USERS = {"NumPy": "numpy.linalg._umath_linalg", "SciPy": "scipy.linalg.cython_blas"}


def install_openblas(package: str) -> str | None:
    """Runs the BLAS of `package` on Keel, or returns why it cannot."""
    path = str(importlib.import_module(_USERS[package]).__file__)
    try:
        check(lib.keel_openblas_install(c_text(path, "the module's path")))
    except Error as error:
        return str(error)
    return None
