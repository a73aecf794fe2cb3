"""Running the OpenBLAS of NumPy and SciPy on Keel."""

import sys
import warnings

from keel._openblas import install_openblas

__all__ = ["install"]


def install() -> bool:
    """Sends NumPy's threaded BLAS calls to Keel, and SciPy's if `scipy.linalg` has been imported.

    A BLAS that cannot run on Keel keeps its own threads: a `RuntimeWarning` says why, and the
    result is False. Call it while no other thread is in a BLAS call.
    """
    all_installed = True
    for package in ["NumPy", "SciPy"] if "scipy.linalg" in sys.modules else ["NumPy"]:
        if reason := install_openblas(package):
            warnings.warn(f"{package} does not run on Keel: {reason}", RuntimeWarning, stacklevel=2)
            all_installed = False
    return all_installed
