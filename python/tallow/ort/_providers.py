"""Execution providers, as Tallow's devices."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import tallow
from tallow.ort import capi

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"

Options = Mapping[Any, Any]
Providers = Sequence[str | tuple[str, Options]]

# A warning names the line that called InferenceSession or set_providers.
_CALLER = 5


def _default_device() -> str:
    """Unlike Tallow, ONNX Runtime takes no GPU unasked. This is "" if nothing asks."""
    return tallow.default_device() or os.environ.get("TALLOW_DEVICE", "")


def get_all_providers() -> list[str]:
    return [CUDA, CPU]


def get_available_providers() -> list[str]:
    """The providers that can be used now. This starts CUDA, unless the default device is "cpu"."""
    if _default_device() != "cpu" and any(gpu.usable for gpu in tallow.devices()[1:]):
        return [CUDA, CPU]
    return [CPU]


def get_device() -> str:
    return "GPU" if CUDA in get_available_providers() else "CPU"


def _paired(
    providers: Providers, provider_options: Sequence[Options] | None
) -> list[tuple[str, Options]]:
    if isinstance(providers, str):
        providers = [providers]
    options = provider_options or [{}] * len(providers)
    if len(options) != len(providers):
        raise ValueError(
            f"there are {len(providers)} providers, but {len(options)} sets of options"
        )
    pairs = []
    for provider, given in zip(providers, options, strict=True):
        match provider:
            case str(name):
                pairs.append((name, given or {}))
            case [str(name), Mapping() as own]:
                pairs.append((name, {**(given or {}), **own}))
            case _:
                raise ValueError(f"the provider {provider!r} is neither a name nor (name, options)")
    return pairs


def _why_unusable(gpu: str) -> str | None:
    devices = tallow.devices()[1:]
    for device in devices:
        if device.name in (gpu, "cuda"):
            return None if device.usable else device.description
    return f"there is no {gpu}, only {', '.join(device.name for device in devices)}"


def _first_usable(pairs: list[tuple[str, Options]], may_fall_back: bool) -> str:
    """The device of the first provider that Tallow can serve. Passing over one is never silent."""
    device = "cpu"
    refusals = []
    for name, options in pairs:
        if name == CPU:
            break
        gpu = f"cuda:{options.get('device_id', 0)}"
        reason = _why_unusable(gpu) if name == CUDA else "Tallow has no such provider"
        if reason is not None:
            refusals.append(f"{name} cannot be used: {reason}")
            continue
        if options.get("user_compute_stream") not in (None, 0, "0"):
            warnings.warn(
                "Tallow ignores user_compute_stream; finish that stream's work before each run",
                stacklevel=_CALLER,
            )
        device = gpu
        break
    if refusals and device == "cpu" and not may_fall_back:
        raise capi.DeviceError("\n".join(refusals))
    if refusals:
        warnings.warn("\n".join([f"Tallow runs on {device}.", *refusals]), stacklevel=_CALLER)
    return device


def choose_device(
    providers: Providers | None, provider_options: Sequence[Options] | None, may_fall_back: bool
) -> str:
    """The name of the device that a session with these providers is to use."""
    if not providers:
        return _default_device() or "cpu"
    return _first_usable(_paired(providers, provider_options), may_fall_back)


def providers_of(device: str) -> dict[str, dict[str, str]]:
    """The providers of a session on this device, with the options that have an effect."""
    _, on_gpu, ordinal = device.partition("cuda:")
    return {CUDA: {"device_id": ordinal}, CPU: {}} if on_gpu else {CPU: {}}
