"""The paper's simulation (section 3.4): one Gaussian smooth, on one uniform draw of x for each n."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from edf_audit.api.internals import Array, Method, Model, RowIndex, k_check
from simulations import design, exact
from simulations.batched import Fits, Smoother
from studies.models import bind
from studies.procedure import MAX_K, TOLERANCE
from studies.records import Records, Task
from studies.refit import BASES

BATCH = 1000
_TRACED = 5  # replicates of each setting whose influence matrix is formed


@dataclass(frozen=True)
class Setting:
    function: str
    n: int
    noise: float
    seed: int

    @property
    def name(self) -> str:
        return f"{self.function}, n {self.n}, noise {self.noise:g}"

    @property
    def x(self) -> Array:
        return covariates(self.n, self.seed)["x"]

    @property
    def truth(self) -> Array:
        return design.curve(self.function, self.x)

    def responses(self, replicates: range) -> Array:
        """For a range that starts at a multiple of BATCH. Every basis and criterion sees the same ones."""
        rng = design.generator(self.seed, self.name, replicates.start)
        return self.truth + self.noise * rng.normal(size=(len(replicates), self.n))


def tasks(replicates: int, seed: int) -> list[Task]:
    batches = design.batches(replicates, BATCH)
    return [partial(_run, n, batch, seed) for batch in batches for n in design.ROWS]


@cache
def covariates(n: int, seed: int) -> dict[str, Array]:
    rng = design.generator(seed, "covariates", n)
    x = rng.uniform(size=n)
    return {"x": x, "proxy": x + design.PROXY_NOISE * rng.normal(size=n)}


def model_of(x: Array, y: Array, basis: str = "tp") -> Model:
    return bind(f"y ~ s(x, bs='{basis}')", {"x": x, "y": y})


class Ladders:
    """The paper's procedure on a batch: every rung is fitted, and each response picks its last."""

    def __init__(self, smoothers: dict[int, Smoother], responses: Array, method: Method) -> None:
        self.sizes = list(smoothers)
        self.fits = [smoother.fit(responses, method) for smoother in smoothers.values()]
        self._stable = np.abs(np.diff([fits.edf for fits in self.fits], axis=0)) < TOLERANCE

    def settled(self, start: int) -> Array:
        return np.asarray(self._stable[start:].any(axis=0))

    def last(self, start: int) -> Array:
        """The rung at which each ladder from rung ``start`` ends."""
        return np.where(
            self.settled(start), start + 1 + self._stable[start:].argmax(axis=0), len(self.fits) - 1
        )

    def ends(self, name: str, by_rung: list[Array], start: int) -> dict[str, Array]:
        """A quantity as first fitted and at the limit."""
        return {name: by_rung[start], f"{name}_limit": np.choose(self.last(start), by_rung)}


def smoothers(x: Array, basis: str) -> dict[int, Smoother]:
    sizes = [design.SIZES[0]]
    while 2 * sizes[-1] <= min(MAX_K, len(x) - 1):
        sizes.append(2 * sizes[-1])
    model = model_of(x, x, basis)
    model.designer.reserve(0, [(k,) for k in sizes])
    return {k: Smoother(model, [(k,)]) for k in sizes}


def _run(n: int, replicates: range, seed: int) -> Records:
    x, proxy = covariates(n, seed).values()
    by_basis, by_proxy = {basis: smoothers(x, basis) for basis in BASES}, smoothers(proxy, "tp")
    full = Smoother(model_of(x, x, "cr"), [(n,)])
    tables, rivals = [], []
    for function, noise in [(design.NULL, 1.0), *product(design.FUNCTIONS, design.NOISES)]:
        setting = Setting(function, n, noise, seed)
        responses = setting.responses(replicates)
        name = {"setting": setting.name, "unit": np.array(replicates)}
        about = {"function": function, "n": n, "noise": noise}
        about["true_edf"] = exact.true_edf(full, setting.truth, noise)
        for basis, method in product(BASES, design.METHODS):
            ladders = Ladders(by_basis[basis], responses, method)
            found = _each_start(ladders, setting)
            if function != design.NULL and (basis, method) == ("tp", "REML"):
                found[0] |= _in_depth(ladders, setting, responses)
                others = _rivals(setting, responses, Ladders(by_proxy, responses, method))
                rivals += [pd.DataFrame(name | rival) for rival in others]
            tables += [
                pd.DataFrame(name | about | {"basis": basis, "method": method} | each) for each in found
            ]
    return Records(pd.concat(tables, ignore_index=True), pd.concat(rivals, ignore_index=True))


def _each_start(ladders: Ladders, setting: Setting) -> list[dict[str, object]]:
    """The columns for ladders that start at each k."""
    truth = setting.truth
    by_rung = {
        "k": [np.array(k) for k in ladders.sizes],
        "edf": [fits.edf for fits in ladders.fits],
        "error": [fits.error(truth) for fits in ladders.fits],
        "log_lambda": [np.log(fits.sp * exact.penalty_scale(fits.smoother)) for fits in ladders.fits],
    }
    found: list[dict[str, object]] = []
    for start, fits in enumerate(ladders.fits[: len(design.SIZES)]):
        term = fits.smoother.term
        found.append(
            {"columns": term.block.columns, "null_dim": term.null_dim, "settled": ladders.settled(start)}
        )
        for name, values in by_rung.items():
            found[-1] |= ladders.ends(name, values, start)
        if setting.function == design.NULL:
            found[-1]["log_p"] = fits.log_p(range(len(fits.edf)))
    return found


def _in_depth(ladders: Ladders, setting: Setting, responses: Array) -> dict[str, object]:
    """The costly columns, which only mgcv's default basis and k get."""
    first, last, count = ladders.fits[0], ladders.last(0), len(responses)
    log_p_limit = np.empty(count)
    for rung, fits in enumerate(ladders.fits):
        log_p_limit[last == rung] = fits.log_p(np.flatnonzero(last == rung))
    traces = [exact.influence_trace(first.smoother, sp) for sp in first.sp[:_TRACED]]
    return {
        **ladders.ends("aic", [fits.aic for fits in ladders.fits], 0),
        **ladders.ends("aic_df", [fits.aic_df for fits in ladders.fits], 0),
        "log_p": first.log_p(range(count)),
        "log_p_limit": log_p_limit,
        "k_check_p": _k_checks(first, setting.x, responses),
        "trace": pd.Series(traces).reindex(range(count)),
    }


def _k_checks(fits: Fits, x: Array, responses: Array) -> list[float]:
    smooth, rows = model_of(x, x).spec.smooths[0], RowIndex({"x": x}, seed=0)
    return [(k_check(smooth, residuals, rows) or (0, np.nan))[1] for residuals in responses - fits.fitted()]


def _rivals(setting: Setting, responses: Array, by_proxy: Ladders) -> list[dict[str, object]]:
    """The right model is the simplest that holds the truth: s(x), unless the truth is a line."""
    null, line = (exact.polynomial_aic(setting.x, responses, degree) for degree in (0, 1))
    proxy = by_proxy.ends("rival_aic", [fits.aic for fits in by_proxy.fits], 0)
    return [
        {"kind": "null", "rival_aic": null, "rival_aic_limit": null, "rival_right": False},
        {
            "kind": "line",
            "rival_aic": line,
            "rival_aic_limit": line,
            "rival_right": setting.function == "line",
        },
        {"kind": "proxy", **proxy, "rival_right": False},
    ]
