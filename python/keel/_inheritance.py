"""What a Python body or job takes from the code that started it, besides what C hands on."""

import contextvars
from collections.abc import Callable

from keel._gates import Gate, call_inside
from keel._scopes import apart, to_inherit
from keel._signals import call_with_mask, current_mask
from keel._threads import check_interpreter, real


class Inheritance:
    """The calling thread's context variables and signal mask, as they are now."""

    def __init__(self, gate: Gate | None = None) -> None:
        check_interpreter()
        self._gate = gate
        self._context = contextvars.copy_context()
        self._scopes = to_inherit()
        self._mask = current_mask()
        # A launch's caller has that mask for as long as the launch lasts.
        self._caller = None if gate is None else real.get_ident()

    def run(self, function: Callable[..., int], *args: object) -> int:
        """Calls `function(*args)` on any thread, in a copy of the context that is its own."""
        call = (apart, self._scopes, call_inside, self._gate, function, *args)
        if real.get_ident() == self._caller:
            return self._context.copy().run(*call)  # type: ignore[arg-type]
        return call_with_mask(self._mask, self._context.copy().run, *call)
