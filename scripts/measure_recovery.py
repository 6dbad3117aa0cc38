"""How often a pyGAM model's per-term edf is certified without its data, and how far off it is."""

from __future__ import annotations

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from pygam import GammaGAM, LinearGAM, LogisticGAM, PoissonGAM, f, l, s, te

from edf_audit.model.frame import Array
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read

MODELS = 250
SPREADS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "uniform": lambda rng, n: rng.uniform(size=n),
    "normal": lambda rng, n: rng.normal(size=n),
    "with a gap": lambda rng, n: rng.uniform(size=n) + 3 * (rng.random(n) < 0.4),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
}


def random_model(rng: np.random.Generator, spread: str) -> tuple[Any, Array, Array]:
    n, smooths = int(rng.choice([200, 500, 2000])), int(rng.integers(2, 4))
    X = np.column_stack([*(SPREADS[spread](rng, n) for _ in range(5)), rng.integers(0, 4, n)])
    X[:, 1] += rng.choice([0, 2]) * X[:, 0]
    lams = 10 ** rng.uniform(-3, 3, smooths) if rng.random() < 0.5 else [0.6] * smooths
    terms = [s(j, n_splines=int(rng.choice([6, 10, 20, 30])), lam=lam) for j, lam in enumerate(lams)]
    terms += [[], [l(4)], [f(5)], [te(3, 4, n_splines=5)]][rng.integers(4)]
    mean = np.exp(np.sin(2 * X[:, 0]) + 0.3 * np.cos(X[:, 1]))
    kind, y = [
        (LinearGAM, rng.normal(mean)),
        (LogisticGAM, rng.binomial(1, mean / (1 + mean))),
        (PoissonGAM, rng.poisson(mean)),
        (GammaGAM, rng.gamma(4, mean / 4)),
    ][rng.integers(4)]
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return kind(sum(terms[1:], terms[0])).fit(X, y), X, y


def outcome(gam: Any, X: Array, y: Array) -> tuple[bool, float]:
    """Whether the edf is certified, and its largest error against the edf computed from the data."""
    alone, exact = (read(gam, options)[0].summary for options in (ReadOptions(), ReadOptions(X, y)))
    assert alone and exact
    errors = [abs((a.edf or 0) - (b.edf or 0)) for a, b in zip(alone.terms, exact.terms, strict=True)]
    return alone.terms[0].edf_exact, max(errors)


def main() -> None:
    for seed, spread in enumerate(SPREADS):
        rng = np.random.default_rng([2027, seed])
        certified, errors = np.array([outcome(*random_model(rng, spread)) for _ in range(MODELS)]).T
        sure, rest = errors[certified == 1], errors[certified == 0]
        line = f"{spread}: {len(sure)} of {MODELS} certified, largest error {sure.max():.1e}"
        print(
            line
            + (f"; the rest: median {np.median(rest):.2f}, largest {rest.max():.2f}" if len(rest) else "")
        )


if __name__ == "__main__":
    main()
