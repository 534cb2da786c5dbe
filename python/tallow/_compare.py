"""Where two sessions of a model drift apart."""

from typing import NamedTuple

from tallow._session import Session
from tallow._values import Feeds

_SHOWN = 5


class Difference(NamedTuple):
    """How far the candidate is from the reference in one of the model's values."""

    name: str
    node: str
    """The node that computes it; empty if none does."""
    op: str
    is_output: bool
    drifts: bool
    """The error is above the tolerance; or bools, strings or integers of over 8 bits differ."""
    error: float
    """The L2 norm of the difference over that of the reference."""
    largest: float
    """The largest absolute difference."""
    differing: int
    """How many elements differ, of `elements`."""
    elements: int
    shapes_differ: bool

    def __str__(self) -> str:
        origin = f' from {self.op} "{self.node}"' if self.op else ""
        size = f"error {self.error:.2g}, {self.differing} of {self.elements} elements differ"
        return f'"{self.name}"{origin}: {"the shapes differ" if self.shapes_differ else size}'


class Comparison(NamedTuple):
    """What `compare` found. It prints the verdict and the first values that drift."""

    agrees: bool
    """Whether no output drifts. Values on the way may drift all the same."""
    tolerance: float
    values: list[Difference]
    """The outputs and what both sessions store, each after those it is computed from."""

    @property
    def drifting(self) -> list[Difference]:
        """The values that drift, the earliest first."""
        return [value for value in self.values if value.drifts]

    def __str__(self) -> str:
        verdict = (
            f"The outputs {'agree' if self.agrees else 'drift'} at a tolerance of "
            f"{self.tolerance:g}; {len(self.drifting)} of {len(self.values)} values drift."
        )
        return "\n".join([verdict, *map(str, self.drifting[:_SHOWN])])


def compare(
    reference: Session, candidate: Session, feeds: Feeds, tolerance: float | None = None
) -> Comparison:
    """Runs both sessions as they always run, and compares the values that both store.

    `tolerance` bounds the relative L2 error. It is 1e-4 by default; or 5e-3 if a session has the
    precision "fast", or the model has values in 16-bit floats or narrower numbers.
    """
    if not (isinstance(reference, Session) and isinstance(candidate, Session)):
        raise TypeError("compare takes two Sessions")
    given = () if tolerance is None else (tolerance,)
    agrees, tolerance, values = reference._native.compare(candidate._native, feeds, *given)
    return Comparison(agrees, tolerance, [Difference(*value) for value in values])
