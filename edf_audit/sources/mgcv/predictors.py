"""The linear predictors of a saved model: one, or one for each formula of a list."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edf_audit.model.errors import UnsupportedError
from edf_audit.model.spec import ModelSpec, ParametricSpec
from edf_audit.model.spec.model import PredictorSpec
from edf_audit.sources.containers.r.objects import RObject, damaged

_ARGUMENTS = ("(weights)", "(offset)", "(AR.start)")


@dataclass(frozen=True)
class SavedPredictor:
    """R's terms object for the parametric part of one formula."""

    terms: RObject

    @property
    def variables(self) -> list[str]:
        """The response, the parametric variables and the offsets, under their names in the model frame."""
        names = self.terms.attribute("dataClasses").attribute("names").texts()
        if not (names := [name for name in names if name not in _ARGUMENTS]):
            raise UnsupportedError("The model was saved without its terms.")
        return names

    @property
    def parametric(self) -> list[tuple[str, ...]]:
        """``factors`` has a row for each variable and a column for each term."""
        names, factors = self.variables, self.terms.attribute("factors").array()
        if factors.size and (factors.ndim != 2 or len(factors) != len(names)):
            raise damaged("its terms do not match their variables")
        return [tuple(names[i] for i in np.flatnonzero(term)) for term in factors.T] if factors.size else []

    @property
    def spec(self) -> PredictorSpec:
        offsets = tuple(name for name in self.variables if name.startswith("offset("))
        return PredictorSpec(bool(self.terms.attribute("intercept").number(1)), offsets)


def saved_predictors(gam: RObject) -> list[SavedPredictor]:
    terms = gam["pterms"]
    return list(map(SavedPredictor, (terms.elements() if terms.kind == "list" else []) or [terms]))


def with_predictors(spec: ModelSpec, gam: RObject) -> ModelSpec:
    """With the parametric terms, intercepts and offsets of every formula, and each smooth in its own.

    Given a list of formulas, mgcv ignores the arguments ``offset`` and ``weights``.
    """
    predictors, listed = saved_predictors(gam), gam["formula"].kind == "list"
    columns = [each.numbers() for each in gam["formula"].attribute("lpi").elements()]
    if len(predictors) != spec.family.predictors or len({*np.concatenate([[], *columns])}) < sum(
        map(len, columns)
    ):
        raise UnsupportedError("Terms that several linear predictors share cannot be refitted here.")
    firsts = [smooth["first.para"].number() for smooth in gam["smooth"].elements()]
    owners = [
        next((j for j, own in enumerate(columns[: len(predictors)]) if first in own), 0) for first in firsts
    ]
    first, *later = (predictor.spec for predictor in predictors)
    return replace(
        spec,
        smooths=tuple(replace(s, predictor=j) for s, j in zip(spec.smooths, owners, strict=True)),
        parametric=tuple(
            ParametricSpec(term, predictor=j) for j, each in enumerate(predictors) for term in each.parametric
        ),
        intercept=first.intercept,
        offsets=first.offsets if listed else first.offsets + spec.offsets,
        weights=None if spec.family.general and spec.family.name != "cox.ph" else spec.weights,
        later=tuple(later),
    )
