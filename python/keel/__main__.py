"""`python -m keel`: runs a program as `python` would, with every host on Keel.

It also answers a build system's questions about the package.
"""

import sys

import keel
from keel import _launcher, _queries

USAGE = """\
usage: python -m keel SCRIPT [ARGUMENT ...]
       python -m keel -m MODULE [ARGUMENT ...]
       python -m keel -c CODE [ARGUMENT ...]
       python -m keel QUERY ...

Runs a program as python does, with OpenMP libraries, NumPy, SciPy and TVM on Keel's threads.
Python's own options go before -m keel. Set KEEL_VERBOSE=1 to see which libraries have moved.

Queries:
  --cflags      the compiler's flags for Keel's headers
  --libs        the linker's flags for the library that Python uses
  --cmake-dir   the value of keel_DIR, for CMake's find_package(keel)
  --lib-dir     the folder of libkeel.so.0, libkeel_tvm.so and libkeel_openmp.so
  --describe    the version, and the threads and CPUs of the default pool"""


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return
    try:
        if arguments and arguments[0] in _queries.QUERIES:
            print(_queries.answer(arguments))
            return
        program = _launcher.parse(arguments)
    except ValueError as error:
        print(f"keel: {error}\n{USAGE}", file=sys.stderr)
        sys.exit(2)
    except keel.Error as error:
        sys.exit(f"keel: {error}")
    keel.install()
    _launcher.run_as_main(program)


if __name__ == "__main__":
    main(sys.argv[1:])
