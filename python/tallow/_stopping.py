"""Stopping calls that take too long.

Both blocks apply to opening models, inferring shapes, running, profiling and comparing. They follow
the context, so each coroutine has its own, and `asyncio.to_thread` carries them along.
"""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import NamedTuple

from tallow.errors import ArgumentError

Condition = Callable[[], object]


class _Rule(NamedTuple):
    """What the enclosing blocks ask for together."""

    end: float
    condition: Condition | None
    outer: "_Rule | None"

    def __call__(self) -> tuple[float, Condition | None]:
        """The seconds that are left, and the condition."""
        return self.end - time.monotonic(), self.condition


_rule: ContextVar[_Rule | None] = ContextVar("tallow.stop_rule", default=None)

current_rule = _rule.get
"""The extension calls this before each long call."""


def _either(first: Condition | None, second: Condition | None) -> Condition | None:
    if first is None or second is None:
        return second if first is None else first
    return lambda: first() or second()


class _Block:
    def __init__(self, seconds: float, condition: Condition | None) -> None:
        self._seconds = seconds
        self._condition = condition

    def __enter__(self) -> None:
        end, condition = time.monotonic() + self._seconds, self._condition
        if outer := _rule.get():
            end, condition = min(end, outer.end), _either(condition, outer.condition)
        _rule.set(_Rule(end, condition, outer))

    def __exit__(self, *exception: object) -> None:
        """The block keeps nothing, so that it can be entered again, and by several threads."""
        rule = _rule.get()
        _rule.set(rule and rule.outer)


def deadline(seconds: float | None) -> AbstractContextManager[None]:
    """Makes calls in the block raise `DeadlineError` once it has lasted this long.

    None sets no deadline. A block cannot extend that of one around it.
    """
    if seconds is not None and math.isnan(seconds):
        raise ArgumentError("a deadline must be a number of seconds, not NaN")
    return _Block(math.inf if seconds is None else seconds, None)


def cancel_when(condition: Condition) -> AbstractContextManager[None]:
    """Makes calls in the block raise `CancelledError` once `condition()` is true.

    It is asked when a call starts, and then about every 10 ms. To cancel from another thread, give
    the `is_set` of a `threading.Event`.
    """
    if not callable(condition):
        raise TypeError(f"the condition must be callable, such as event.is_set, not {condition!r}")
    return _Block(math.inf, condition)
