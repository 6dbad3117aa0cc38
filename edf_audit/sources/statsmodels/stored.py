"""What a statsmodels GLMGam result keeps, as plain checked values. It includes the data."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.model.spec import FamilySpec
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS, check_limit
from edf_audit.sources.containers.pickle.objects import (
    MALFORMED,
    array,
    attributes,
    class_name,
    floats,
    mapping,
    number,
    sequence,
    text,
    whole_number,
)
from edf_audit.sources.containers.pickle.tables import column_names, label
from edf_audit.sources.statsmodels.family import read_family

_KINDS = {"UnivariateBSplines": "bs", "UnivariateCubicCyclicSplines": "cc"}
_HIGHEST_DEGREE = 5  # of SciPy's splev, which statsmodels uses


@dataclass(frozen=True)
class SmootherSettings:
    """The arguments that made one smoother."""

    name: str
    kind: str  # "bs", "cc", or the class of any other smoother
    df: int
    degree: int = 3
    knots: tuple[float, ...] = ()
    include_intercept: bool = True
    centred: bool = False


@dataclass(frozen=True, eq=False)
class Smoother:
    settings: SmootherSettings
    x: Array
    basis: Array
    penalty: Array  # cov_der2
    constraint: Array | None  # from the basis's columns to the unconstrained ones


@dataclass(frozen=True, eq=False)
class StoredResults:
    smoothers: tuple[Smoother, ...]
    alpha: Array
    coefficients: Array
    unscaled_covariance: Array | None
    linear: Array
    linear_names: tuple[str, ...]
    response: Array  # a proportion, if two columns of counts were given
    response_name: str
    offset: Array | None  # with the log of the exposure
    fit_weights: Array | None  # fit(weights=), which PIRLS uses
    model_weights: Array | None  # var_weights, freq_weights and binomial trials, which it ignores
    family: FamilySpec
    scale: float | None  # if the user fixed it
    by_pirls: bool
    data_removed: bool
    table: Any  # the DataFrame of a formula

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Each smoother's coefficients, which follow the linear ones."""
        ends = accumulate(
            (smoother.basis.shape[1] for smoother in self.smoothers), initial=self.linear.shape[1]
        )
        return tuple(slice(start, end) for start, end in pairwise(ends))

    def rows(self, part: slice) -> Array:
        return np.hstack([self.linear[part], *(smoother.basis[part] for smoother in self.smoothers)])


def read_results(results: object) -> StoredResults:
    fields = attributes(results)
    model = attributes(fields["model"])
    coefficients = floats(fields["params"]).ravel()
    size = len(coefficients)
    check_limit(size, MAX_COEFFICIENTS, "coefficients")
    response, trials = _response(attributes(model["data_linear"])["endog"])
    rows = len(response)
    linear = np.zeros((rows, 0)) if model["exog_linear"] is None else floats(model["exog_linear"])
    linear = linear.reshape(rows, -1 if linear.size else 0)
    smoothers = _smoothers(attributes(model["smoother"])["smoothers"], rows, size - linear.shape[1])
    if array(attributes(model["smoother"])["basis"]).shape != (rows, size - linear.shape[1]):
        raise ValueError("its smoothers do not make up its basis")  # they could all be one shared array
    alpha = floats(model["alpha"], (len(smoothers),))
    if (alpha < 0).any():
        raise ValueError("its alpha is negative")

    def vector(name: str) -> Array | None:
        return None if model.get(name) is None else np.broadcast_to(floats(model[name]).ravel(), rows)

    ignored = [part for part in (vector("var_weights"), vector("freq_weights"), trials) if part is not None]
    covariance, scale = fields.get("normalized_cov_params"), model.get("scaletype")
    return StoredResults(
        smoothers=smoothers,
        alpha=alpha,
        coefficients=coefficients,
        unscaled_covariance=None if covariance is None else floats(covariance, (size, size)),
        linear=linear,
        linear_names=_linear_names(model, linear.shape[1]),
        response=response,
        response_name=_response_name(model),
        offset=vector("_offset_exposure"),
        fit_weights=vector("data_weights"),
        model_weights=np.prod(ignored, axis=0) if ignored else None,
        family=read_family(model["family"], estimates_scale=isinstance(scale, str)),
        scale=None if scale is None or isinstance(scale, str) else number(scale),
        by_pirls=fields.get("method") == "PIRLS",
        data_removed=model["endog"] is None,
        table=attributes(model["data"]).get("frame"),
    )


def _response(stored: Any) -> tuple[Array, Array | None]:
    values = floats(stored)
    if values.ndim == 2 and values.shape[1] == 2:
        return np.nan_to_num(values[:, 0] / values.sum(axis=1)), values.sum(axis=1)
    return values.reshape(len(values)), None


def _smoothers(stored: Any, rows: int, columns: int) -> tuple[Smoother, ...]:
    smoothers = []
    for item in sequence(stored, columns):
        fields = attributes(item)
        size = whole_number(fields["dim_basis"])
        columns -= size
        if columns < 0:
            break
        smoothers.append(
            Smoother(
                _settings(class_name(item), fields, size),
                x=floats(fields["x"]).reshape(rows),
                basis=floats(fields["basis"], (rows, size)),
                penalty=floats(fields["cov_der2"], (size, size)),
                constraint=None if fields.get("ctransf") is None else floats(fields["ctransf"]),
            )
        )
    if columns or not smoothers:
        raise ValueError("its smoothers do not match its coefficients")
    return tuple(smoothers)


def _settings(class_name: str, fields: Mapping[str, Any], size: int) -> SmootherSettings:
    name, constraints = label(fields["variable_name"]), fields.get("constraints")
    centred = isinstance(constraints, str) and constraints == "center"
    kind = _KINDS.get(class_name, class_name)
    if not (constraints is None or centred) or kind not in ("bs", "cc"):
        kind = f"{class_name} with its own constraints" if kind in ("bs", "cc") else kind
        return SmootherSettings(name, kind, size if fields.get("df") is None else whole_number(fields["df"]))
    if kind == "cc":
        return SmootherSettings(name, kind, size + centred, centred=centred)
    degree, include_intercept = whole_number(fields["degree"]), bool(number(fields["include_intercept"]))
    df = size + centred + (not include_intercept)
    if not 2 <= degree <= min(_HIGHEST_DEGREE, df - 1):
        raise ValueError(f"the smoother of {name} has an impossible degree")
    knots = np.sort(floats(fields["knots"], (df + degree + 1,)))
    return SmootherSettings(name, kind, df, degree, tuple(knots.tolist()), include_intercept, centred)


def _linear_names(model: Mapping[str, Any], count: int) -> tuple[str, ...]:
    """statsmodels works the names out when first asked, so they may be cached or only in a DataFrame."""
    for data in (attributes(model["data"]), attributes(model["data_linear"])):
        with suppress(*MALFORMED):
            cached = mapping(data["_cache"]).get("xnames")
            names = sequence(cached, MAX_COEFFICIENTS) if cached else column_names(data["orig_exog"])
            if len(names) >= count:
                return tuple(map(label, names[:count]))
    return tuple(f"x{j + 1}" for j in range(count))


def _response_name(model: Mapping[str, Any]) -> str:
    with suppress(*MALFORMED):
        return text(model["formula_linear"]).partition("~")[0].strip()
    return "y"
