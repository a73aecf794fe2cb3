"""`python -m keel`: runs a program as `python` would, with every host on Keel."""

import sys

import keel
from keel import _launcher

USAGE = """\
usage: python -m keel SCRIPT [ARGUMENT ...]
       python -m keel -m MODULE [ARGUMENT ...]
       python -m keel -c CODE [ARGUMENT ...]

Runs a program as python does, with OpenMP libraries, NumPy, SciPy and TVM on Keel's threads.
Python's own options go before -m keel. Set KEEL_VERBOSE=1 to see which libraries have moved."""


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(USAGE)
        return
    try:
        program = _launcher.parse(arguments)
    except ValueError as error:
        print(f"keel: {error}\n{USAGE}", file=sys.stderr)
        sys.exit(2)
    keel.install()
    _launcher.run_as_main(program)


if __name__ == "__main__":
    main(sys.argv[1:])
