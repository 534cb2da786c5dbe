"""What the tests of the optimizer share."""

import numpy as np

import tallow

PASSES = [
    "constants",
    "shapes",
    "cse",
    "dead-code",
    "quantized",
    "halves",
    "attention",
    "norms",
    "softmax",
    "activations",
    "simplify",
    "layout",
    "batchnorm",
    "epilogues",
    "requantize",
    "siblings",
    "elementwise",
]


def assert_passes_keep_results(data, feeds, more_settings=()):
    expected = tallow.run(data, feeds, threads=1, disable="all")
    for disabled in [(), *PASSES, *more_settings]:
        actual = tallow.run(data, feeds, threads=1, disable=disabled)
        for name, values in expected.items():
            largest = np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=1)
            np.testing.assert_allclose(
                actual[name],
                values,
                atol=1e-4 * largest,
                err_msg=f"without {disabled}",
                strict=True,
            )


def draw(rng, specifications):
    return {
        name: rng.standard_normal(given).astype(np.float32) if isinstance(given, tuple) else given
        for name, given in specifications.items()
    }
