"""The error model of a saved gamm or gamm4 fit, from the lme or merMod object that lies beside it.

nlme keeps each parameter on an unbounded scale (Pinheiro and Bates 1996, and 2000, chapter 5).
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from edf_audit.formula.error_code import error_arguments, variable
from edf_audit.formula.error_structures import (
    CORRELATIONS,
    MAX_ORDER,
    PD_CLASSES,
    bracketed_effects,
    error_columns,
    form_of,
    random_block,
)
from edf_audit.formula.tree import Call, Constant, Mistake, Name, Node, walk
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Column, Frame, row_count
from edf_audit.model.spec import CorrelationSpec, ErrorSpec, ModelSpec, RandomSpec, VarianceSpec
from edf_audit.model.spec.error_model import SPATIAL, VARIANCE_PARAMETERS, VarianceParameter
from edf_audit.sources.containers.r.language import as_tree
from edf_audit.sources.containers.r.objects import RObject, damaged
from edf_audit.sources.mgcv.family import fitted_theta

_MAX_EFFECTS = 1_000  # in one group
_SMOOTH_EFFECT = re.compile(r"Xr(\.\d+)*")  # the name under which a smooth is handed to lme or lme4


def saved_errors(gam: RObject, mixed: RObject) -> ErrorSpec:
    """With the estimates as its values. Raises UnsupportedError for a structure that cannot be fitted."""
    if not mixed:
        return ErrorSpec()
    try:
        return _of_gamm4(gam, mixed) if "mer." in gam["method"].text() else _of_gamm(mixed["modelStruct"])
    except Mistake as mistake:
        raise UnsupportedError(f"The model's errors have a formula that cannot be read. {mistake}.") from None


def mixed_arguments(gam: RObject, mixed: RObject) -> dict[str, Node]:
    """Those of the call that neither function keeps. Estimates belong to the old k, and are left out."""
    errors = saved_errors(gam, mixed)
    if errors.correlation and not errors.correlation.fixed:
        errors = replace(errors, correlation=replace(errors.correlation, values=()))
    method = {"method": Constant("REML")} if gam["method"].text() == "lme.REML" else {}
    return {
        **error_arguments(errors),
        **({"REML": Constant(False)} if _is_lmer_by_ml(gam, mixed) else method),
    }


def _is_lmer_by_ml(gam: RObject, mer: RObject) -> bool:
    """gamm4 calls its method REML whichever it used."""
    dims = mer.attribute("devcomp")["dims"]
    flags = dict(zip(dims.attribute("names").texts(), dims.numbers(), strict=False))
    return gam["method"].text().startswith("lmer.") and flags.get("REML") == 0


def with_errors(spec: ModelSpec, errors: ErrorSpec, gam: RObject, mixed: RObject) -> ModelSpec:
    """gamm leaves a family's parameter where it started, and lme estimates a scale unless it is told one."""
    if not mixed:
        return spec
    family, structures = spec.family, mixed["modelStruct"]
    if family.theta is None:
        family = replace(family, theta=fitted_theta(gam["family"]))
    scale = spec.scale
    if structures:
        scale = gam["sig2"].number(1) if structures.attribute("fixedSigma").number(0) else -1.0
        default = 1.0 if family.name in ("poisson", "binomial") else -1.0
        scale = 0.0 if scale == default else scale
    method = "ML" if _is_lmer_by_ml(gam, mixed) else spec.method
    return replace(spec, errors=errors, family=family, scale=scale, method=method)


def error_variables(errors: ErrorSpec) -> list[str]:
    """The model frame holds the variables of the errors' formulas, but not what is computed from them."""
    return [node.name for name in errors.columns for node in walk(variable(name)) if isinstance(node, Name)]


def with_error_columns(frame: Frame, errors: ErrorSpec) -> dict[str, Column]:
    return {**error_columns(errors, _FrameColumns(frame)), **frame}


@dataclass(frozen=True)
class _FrameColumns:
    frame: Frame

    @property
    def names(self) -> Sequence[str]:
        return list(self.frame)

    def __len__(self) -> int:
        return row_count(self.frame)

    def column(self, name: str) -> Column:
        return self.frame[name]

    def find(self, name: str) -> str:
        if name not in self.frame:
            raise DataError(f"The model does not hold '{name}'.")
        return name


def _of_gamm(structures: RObject) -> ErrorSpec:
    """The levels are listed from the innermost. The outermost are those that gamm made for the smooths."""
    levels = structures["reStruct"].items()[::-1]
    own = [name for name, level in levels if not _is_smooth(as_tree(level.attribute("formula")))]
    random = tuple(
        block
        for i, name in enumerate(own)
        for block in _pd_blocks(tuple(own[: i + 1]), structures["reStruct"][name])
    )
    correlation = None
    if structures["corStruct"]:
        correlation = _correlation(structures["corStruct"])
        implied = {name for name, _ in levels}
        correlation = replace(correlation, groups=tuple(g for g in correlation.groups if g not in implied))
    return ErrorSpec(correlation, _variance(structures["varStruct"]), random, "gamm")


def _is_smooth(formula: Node) -> bool:
    return any(isinstance(node, Name) and _SMOOTH_EFFECT.fullmatch(node.name) for node in walk(formula))


def _kind(structure: RObject, prefix: str, known: Sequence[str]) -> Any:
    name = next(iter(structure.classes), "")
    if name.removeprefix(prefix) not in known:
        raise UnsupportedError(
            f"The model has a structure of class {name[:40]}, which cannot be refitted here."
        )
    return name.removeprefix(prefix)


def _pd_blocks(groups: tuple[str, ...], level: RObject) -> Iterator[RandomSpec]:
    for block in level.elements() if "pdBlocked" in level.classes else [level]:
        kind, formula = _kind(block, "pd", [*PD_CLASSES]), as_tree(block.attribute("formula"))
        if not (isinstance(formula, Call) and formula.function == "~" and formula.arguments):
            raise damaged("a random effect has no formula")
        names = next(iter(block.attribute("Dimnames").elements()), None)
        covariance = _covariance(kind, block.numbers(), len(names.texts()) if names else 0)
        yield _holding(random_block(groups, formula.arguments[-1], PD_CLASSES[kind]), covariance)


def _covariance(kind: str, stored: Array, width: int) -> Array:
    count = {"Diag": width, "Ident": 1, "CompSymm": 2}.get(kind, width * (width + 1) // 2)
    if not 0 < width <= _MAX_EFFECTS or len(stored) != count or not np.isfinite(stored).all():
        raise damaged("a random effect's parameters do not match its columns")
    matrix, below = np.zeros((width, width)), np.tril_indices(width, -1)
    if kind == "Symm":  # the matrix logarithm of a square root
        matrix[np.tril_indices(width)] = stored
        logs, vectors = np.linalg.eigh(matrix)
        return vectors * np.exp(2 * logs) @ vectors.T
    spread = np.exp(stored[: width if kind in ("LogChol", "Natural", "Diag") else 1]) * np.ones(width)
    if kind == "LogChol":
        matrix[below] = stored[width:]
        return (matrix + np.diag(spread)) @ (matrix + np.diag(spread)).T
    if kind == "Natural":
        matrix[np.triu_indices(width, 1)] = np.tanh(stored[width:] / 2)
    elif kind == "CompSymm":
        matrix[below] = _between(-1 / max(width - 1, 1), stored[1])
    return (matrix + matrix.T + np.eye(width)) * np.outer(spread, spread)


def _holding(block: RandomSpec, covariance: Array) -> RandomSpec:
    return (
        replace(block, values=tuple(covariance.ravel().tolist())) if np.isfinite(covariance).all() else block
    )


def _between(least: float, stored: Array) -> Array:
    """A number from ``least`` to 1."""
    return least + (1 - least) / (1 + np.exp(-stored))


def _correlation(structure: RObject) -> CorrelationSpec:
    from edf_audit.engine.error_models.correlation import arma_coefficients

    kind, stored = _kind(structure, "cor", [*CORRELATIONS]), structure.numbers()
    p, q = (int(structure.attribute(key).number(0)) for key in "pq")
    if structure.attribute("metric").text() not in ("", "euclidean") or max(p, q) > MAX_ORDER:
        raise UnsupportedError(f"The model has a kind of cor{kind} that cannot be refitted here.")
    nugget = bool(structure.attribute("nugget").number(0))
    if min(p, q) < 0 or len(stored) != (p + q if kind == "ARMA" else 1 + nugget) or not len(stored):
        raise damaged("its correlation has the wrong number of parameters")
    if kind in SPATIAL:
        least = structure.attribute("minD").number(0) if kind in ("Lin", "Spher") else 0.0
        values = np.append(least + np.exp(stored[0]), _between(0, stored[1:]))
    elif kind == "ARMA":
        values = arma_coefficients(_between(-1, stored), p)
    else:
        values = _between({"AR1": -1, "CAR1": 0}.get(kind, structure.attribute("inf").number(0)), stored)
    covariates, groups = form_of(as_tree(structure.attribute("formula")))
    fixed = bool(structure.attribute("fixed").number(0))
    return CorrelationSpec(kind, tuple(map(_tidy, values)), fixed, covariates, groups, None, p, q, nugget)


def _tidy(value: float) -> float:
    """Without the rounding errors of the way to the unbounded scale and back."""
    return float(f"{value:.13g}")


def _variance(structure: RObject) -> VarianceSpec | None:
    formula = as_tree(structure.attribute("formula"))
    if not structure or formula == Call("~", (Name("invwt"),)):  # which is how gamm passes prior weights
        return None
    kind, (covariates, groups) = _kind(structure, "var", [*VARIANCE_PARAMETERS]), form_of(formula)
    strata, names = structure.attribute("groupNames").texts() or [""], VARIANCE_PARAMETERS[kind]
    values = [VarianceParameter("ratio", strata[0], 1.0)] if kind == "Ident" else []
    strata = strata[len(values) :]
    marks = structure.attribute("whichFix").numbers() == 1
    if len(marks) != len(names) * len(strata):
        marks = np.zeros(len(names) * len(strata), dtype=bool)
    for name, fixed in zip(names, marks.reshape(len(strata), len(names)).T, strict=True):
        free = structure[name] if len(names) > 1 else structure
        given = free.attribute("fixed")
        labels = given.attribute("names").texts() if groups else []
        if len(free.numbers()) != (~fixed).sum() or len(given.numbers()) != fixed.sum():
            raise damaged("its variance function has the wrong number of parameters")
        order = [*np.array(strata)[~fixed], *(labels or np.array(strata)[fixed])]
        stored = np.append(free.numbers(), given.numbers())
        stored = np.exp(stored) if name in ("ratio", "const") else stored
        values += [
            VarianceParameter(name, str(stratum), _tidy(value), at >= len(free.numbers()))
            for at, (stratum, value) in enumerate(zip(order, stored, strict=False))
        ]
    covariate = None if kind == "Ident" or covariates[:1] in ((), ("fitted(.)",)) else covariates[0]
    return VarianceSpec(cast(Any, kind), covariate, groups, tuple(values))


def _of_gamm4(gam: RObject, mer: RObject) -> ErrorSpec:
    """``cnms`` names the columns of each term, and ``theta`` holds their Cholesky factors, by column."""
    formula = as_tree(mer.attribute("frame").attribute("formula"))
    smooths = {name for name, columns in mer.attribute("cnms").items() if _is_labelled(gam, columns.text())}
    blocks = [block for block in bracketed_effects(formula) if block.groups[0] not in smooths]
    theta = mer.attribute("theta").numbers()
    for name, stored in mer.attribute("cnms").items():
        columns = stored.texts()
        count = len(columns) * (len(columns) + 1) // 2
        if not 0 < count <= len(theta):
            raise damaged("its random effects' parameters do not match their columns")
        factor = np.zeros((len(columns),) * 2)
        factor[np.triu_indices(len(columns))], theta = theta[:count], theta[count:]
        for at, block in enumerate(blocks):
            first = "(Intercept)" if block.intercept else block.terms[0][0]
            if (
                not block.values
                and {*block.groups} == {*re.findall(r"[^:()]+", name)}
                and columns[0].startswith(first)
            ):
                blocks[at] = _holding(block, factor.T @ factor)
                break
    return ErrorSpec(random=tuple(blocks), fitted_by="gamm4")


def _is_labelled(gam: RObject, column: str) -> bool:
    return any(column.startswith(smooth["label"].text()) for smooth in gam["smooth"].elements())
