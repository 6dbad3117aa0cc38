"""statsmodels code: the ``smoother`` and ``alpha`` to give to GLMGam."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edf_audit.bases.statsmodels import equal_knots, knots_at, quantile_knots, same_knots
from edf_audit.model.frame import numeric
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.spec import ModelSpec, SmoothSpec
from edf_audit.sources.statsmodels.stored import SmootherSettings, StoredResults


@dataclass(frozen=True)
class StatsmodelsWriter:
    smoothers: tuple[SmootherSettings, ...]
    alpha: tuple[float, ...]
    stored: StoredResults

    def code(self, model: LoadedModel, spec: ModelSpec, sp: Sequence[tuple[float, ...]] | None) -> str:
        """``x`` is the user's own matrix or DataFrame of the smoothed variables: ``model.smoother.x``."""
        smoothers = self.smoothers
        each = [_keywords(model, *pair) for pair in zip(smoothers, spec.smooths, strict=True)]
        alike = len({(smoother.kind, smoother.centred) for smoother in smoothers}) == 1
        smoother = _additive(smoothers, each) if alike else _generic(smoothers, each)
        alpha = self.alpha if sp is None else [float(f"{value:.4g}") for (value,) in sp]
        return f"smoother = {smoother}\nalpha = {list(alpha)}"


def _keywords(model: LoadedModel, smoother: SmootherSettings, smooth: SmoothSpec) -> dict[str, Any]:
    """The arguments of one smoother, but for its constraint and name."""
    (df,), (margin,) = smooth.k, smooth.margins
    if smoother.kind == "cc":
        return {"df": df}
    assert model.frame is not None
    keywords: dict[str, Any] = {
        "df": df,
        "degree": smoother.degree,
        "include_intercept": smoother.include_intercept,
    }
    x = numeric(model.frame, margin.variables[0])
    knots = knots_at(margin, x, df)
    if same_knots(knots, quantile_knots(x, df, smoother.degree)):
        return keywords
    if same_knots(knots, equal_knots(x, df, smoother.degree)):
        return keywords | {"spacing": "equal"}
    return keywords | {"all_knots": knots.tolist()}


def _additive(smoothers: Sequence[SmootherSettings], each: Sequence[dict[str, Any]]) -> str:
    first, listed = smoothers[0], ("df", "degree", "include_intercept")
    keywords: dict[str, Any] = {key: [own[key] for own in each] for key in listed if key in each[0]}
    if first.centred or not any(keywords.get("include_intercept", ())):
        keywords.pop("include_intercept", None)
    knots = [{key: value for key, value in own.items() if key not in listed} for own in each]
    if any(knots):
        keywords["knot_kwds"] = knots
    if first.centred:
        keywords["constraints"] = "center"
    keywords["variable_names"] = [smoother.name for smoother in smoothers]
    return _call("BSplines" if first.kind == "bs" else "CyclicCubicSplines", "x", keywords)


def _generic(smoothers: Sequence[SmootherSettings], each: Sequence[dict[str, Any]]) -> str:
    calls = []
    for j, (smoother, keywords) in enumerate(zip(smoothers, each, strict=True)):
        name = "UnivariateBSplines" if smoother.kind == "bs" else "UnivariateCubicCyclicSplines"
        others = {"constraints": "center" if smoother.centred else None, "variable_name": smoother.name}
        calls.append(_call(name, f"x[:, {j}]", keywords | others))
    return f"GenericSmoothers(x, [{', '.join(calls)}])"


def _call(function: str, first: str, keywords: dict[str, Any]) -> str:
    return f"{function}({first}, {', '.join(f'{key}={value!r}' for key, value in keywords.items())})"
