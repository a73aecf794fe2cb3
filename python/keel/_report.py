"""What became of the libraries that Keel can run."""

import dataclasses

from keel._pickling import Record


@dataclasses.dataclass(frozen=True)
class Report(Record):
    """Which libraries run on Keel, and why the others do not. `str()` gives a line for each.

    A library that uses OpenMP goes by its path. The others are "NumPy", "SciPy" and "TVM".
    """

    moved: tuple[str, ...]
    stayed: dict[str, str]

    def __str__(self) -> str:
        return "\n".join(
            [line_for(name, None) for name in self.moved]
            + [line_for(name, reason) for name, reason in self.stayed.items()]
        )


def line_for(name: str, reason: str | None) -> str:
    if reason is None:
        return f"{name!r} moved to Keel"
    return f"{name!r} stays on its own threads, because {reason}"


def report_of(reasons: dict[str, str | None]) -> Report:
    """`reasons` has `None` for each library that moved."""
    return Report(
        tuple(name for name, reason in reasons.items() if reason is None),
        {name: reason for name, reason in reasons.items() if reason is not None},
    )
