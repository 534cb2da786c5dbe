"""What a run went through."""

from typing import NamedTuple


class Step(NamedTuple):
    """One step of a run. On a GPU, the copy of each input and output is a step too."""

    nodes: tuple[str, ...]
    """The model's nodes that this step computes."""
    ops: tuple[str, ...]
    """The operator of each."""
    kernel: str
    shape: str
    """The type and shape of the first result, as the step stores it."""
    seconds: float
    flops: float
    """Two for each multiply-add of the plain algorithm; 0 for other work."""
    device: str
    reason: str
    """Why it ran on that device."""
    uploaded: int
    """Bytes copied from the host to the GPU."""
    downloaded: int
    """Bytes copied back."""

    def __str__(self) -> str:
        nodes = ", ".join(f'{op} "{node}"' for op, node in zip(self.ops, self.nodes, strict=True))
        place = f"on {self.device}: {self.reason}"
        if self.uploaded or self.downloaded:
            place += f"; {self.uploaded} bytes up, {self.downloaded} down"
        return f"{self.kernel} -> {self.shape}  [{nodes}]  {place}"


class Plan(NamedTuple):
    """The optimized plan, as one run went through it. It prints a line for each step."""

    steps: list[Step]
    constant_bytes: int
    """What the session holds for weights and other constants."""
    working_bytes: int
    """What was planned for the run's values."""

    def __str__(self) -> str:
        memory = f"{self.constant_bytes} bytes of constants, {self.working_bytes} of working memory"
        return "\n".join([*map(str, self.steps), memory])


_NativeStep = tuple[tuple[str, ...], tuple[str, ...], str, str, float, float, str, str, int, int]
NativePlan = tuple[tuple[_NativeStep, ...], int, int]


def plan_from(native: NativePlan) -> Plan:
    """Converts the extension's profile."""
    steps, constant_bytes, working_bytes = native
    return Plan([Step(*step) for step in steps], constant_bytes, working_bytes)
