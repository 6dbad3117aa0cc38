"""pyGAM code: one expression that builds the model, with every setting that is not a default."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from edf_audit.model.frame import Array
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.spec import ModelSpec
from edf_audit.sources.pygam.pipeline import Scaling
from edf_audit.sources.pygam.stored import Settings
from edf_audit.sources.pygam.terms import DEFAULT_LAM, Marginal, PygamTerm

_CLASSES = {
    ("normal", "identity"): "LinearGAM",
    ("binomial", "logit"): "LogisticGAM",
    ("poisson", "log"): "PoissonGAM",
    ("gamma", "log"): "GammaGAM",
    ("inv_gauss", "log"): "InvGaussGAM",
}
_SCALED_DISTRIBUTIONS = {"normal": "NormalDist", "gamma": "GammaDist", "inv_gauss": "InvGaussDist"}
_LARGEST_LAM = 1e12  # beyond it, rounding swamps even the ridge that pyGAM falls back on
_NEGLIGIBLE_EDF = 0.002


@dataclass(frozen=True, eq=False)
class Training:
    """What ``fit`` was given, before any Pipeline's ``scaling``."""

    names: tuple[str, ...]
    features: Array
    response: Array
    weights: Array | None
    exposure: Array | None
    scaling: Scaling


@dataclass(frozen=True)
class PygamWriter:
    settings: Settings
    terms: tuple[PygamTerm, ...]
    ranges: Mapping[int, tuple[float, float]]  # of each feature in the data
    information: Sequence[float]  # the sum of the working weights that each term sees
    training: Training

    def code(self, model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None) -> str:
        terms = list(self.terms)
        places = [index for index, term in enumerate(terms) if term.smooth]
        for call, (index, smooth) in enumerate(zip(places, spec.smooths, strict=True)):
            margins = [replace(m, n_splines=k) for m, k in zip(terms[index].margins, smooth.k, strict=True)]
            if sp is not None:
                chosen = iter(sp[call])
                margins = [_with_lam(margin, chosen, self.information[index]) for margin in margins]
            terms[index] = replace(terms[index], margins=tuple(margins))
        written = [term for term in terms if term.kind != "intercept" or not self.settings.fit_intercept]
        return _model(self.settings, " + ".join(_term(term, self.ranges) for term in written))


def _with_lam(margin: Marginal, chosen: Iterator[float], information: float) -> Marginal:
    """pyGAM cannot factorise a huge penalty, so λ stops where a larger one would change nothing.

    The gentlest bend of k coefficients has a penalty of about (4.73 / k)⁴, and the data give it about
    ``information / k``, so its edf is their ratio over λ.
    """
    enough = information / margin.size * (margin.size / 4.73) ** 4 / _NEGLIGIBLE_EDF
    limit = min(max(enough, information / _NEGLIGIBLE_EDF), _LARGEST_LAM)
    active = dict(margin.active_penalties)
    lam = [
        float(f"{min(next(chosen), limit):.4g}") if name in active else own
        for name, own in zip(margin.penalties, margin.lam, strict=True)
    ]
    return replace(margin, lam=tuple(lam))


def _model(settings: Settings, terms: str) -> str:
    name = _CLASSES.get((settings.distribution, settings.link)) if settings.levels == 1 else None
    if settings.model_class == "GAM" or name is None:
        name, family = "GAM", {"distribution": _distribution(settings), "link": repr(settings.link)}
    else:
        family = {} if settings.scale is None else {"scale": repr(settings.scale)}
    usual = {"max_iter": 100, "tol": 1e-4, "fit_intercept": True}
    changed = {key: repr(getattr(settings, key)) for key in usual if getattr(settings, key) != usual[key]}
    return _call(name, [terms], family | changed)


def _distribution(settings: Settings) -> str:
    if settings.levels > 1:
        return f"pygam.distributions.BinomialDist(levels={settings.levels})"
    if settings.scale is not None:
        return f"pygam.distributions.{_SCALED_DISTRIBUTIONS[settings.distribution]}(scale={settings.scale!r})"
    return repr(settings.distribution)


def _term(term: PygamTerm, ranges: Mapping[int, tuple[float, float]]) -> str:
    if term.kind == "intercept":
        return "intercept"
    margins = [_marginal(margin, ranges[margin.feature]) for margin in term.margins]
    if term.kind != "te":
        return margins[0]
    return _call("te", margins, {} if term.tensor_by is None else {"by": str(term.tensor_by)})


def _marginal(margin: Marginal, data_range: tuple[float, float]) -> str:
    spline = margin.kind == "s"
    own_edges = all(map(math.isclose, margin.data_range, data_range))
    keywords = {
        "n_splines": spline and margin.n_splines,
        "spline_order": spline and margin.order != 3 and margin.order,
        "lam": (spline or set(margin.lam) != {DEFAULT_LAM}) and _one_or_list(margin.lam),
        "penalties": margin.stated_penalties != ("auto",) and _one_or_list(margin.stated_penalties),
        "dtype": spline and margin.categorical and "categorical",
        "basis": margin.cyclic and "cp",
        "coding": margin.dummy and "dummy",
        "by": margin.by is not None and margin.by,
        "edge_knots": spline and (margin.edges_given or not own_edges) and list(margin.edges),
    }
    given = {key: repr(value) for key, value in keywords.items() if value is not False}
    return _call(margin.kind, [str(margin.feature)], given)


def _one_or_list(values: Sequence[object]) -> object:
    return values[0] if len(values) == 1 else list(values)


def _call(function: str, arguments: Sequence[str], keywords: Mapping[str, str]) -> str:
    return f"{function}({', '.join([*arguments, *(f'{key}={value}' for key, value in keywords.items())])})"
