"""The only place that runs the engine on a specification."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.bases.design import Design, Designer
from edf_audit.engine.columns import Term
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.solver import Problem, Start, solve
from edf_audit.fitting.fit import Fit, Lambdas
from edf_audit.fitting.mixed import MixedFitter
from edf_audit.fitting.predictors import placed, prepared_parametric
from edf_audit.fitting.response import check_informative, read_response
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array, Frame
from edf_audit.model.spec import ErrorSpec, Method, ModelSpec, Size, SmoothSpec
from edf_audit.model.spec.family import SIGNATURES, Theta


class Model:
    """A specification with its data. Bases and cross-products are shared between its fits."""

    def __init__(self, spec: ModelSpec, frame: Frame, like: Fit | None = None) -> None:
        """``like`` is a fit of a related model, which lends the bases that the two have in common."""
        _keep_freed_memory()
        self.spec, self.frame = spec, frame
        self.observed = read_response(spec, frame)
        check_informative(spec, self.observed)
        heavy_series = spec.family.name == "scat" and spec.errors.rho  # which bam fits, if it is discrete
        if spec.family.name in SIGNATURES and spec.errors != ErrorSpec() and not heavy_series:
            raise UnsupportedError(
                f"the {spec.family.name} family cannot be fitted with a model of its errors"
            )
        self.designer = Designer(spec, frame, like.design if like else None)
        self.target = self.observed.started()
        self.weights = Weights(self.target.weights)
        self._mixed = (
            None if spec.errors == ErrorSpec() else MixedFitter(spec, frame, self.observed, self.target)
        )
        self._prepared: dict[Term, Term] = {}
        self._latest: ModelMatrix | None = None

    @property
    def response(self) -> Array:
        return self.observed.y

    def ceiling(self, index: int) -> Size:
        """The largest k that a smooth's distinct covariate values allow."""
        return self.designer.ceiling(index)

    def fit(
        self,
        sizes: Sequence[Size] | None = None,
        method: Method | None = None,
        sp: Lambdas | None = None,
        *,
        start: Lambdas | None = None,
        near: Fit | None = None,
        theta: Theta | None = None,
    ) -> Fit:
        """Fit at the given k, by default the specification's own.

        ``sp`` holds λ fixed, except where it is negative. ``start`` is where the search for λ begins, and
        ``theta`` that for θ. ``near`` is a fit to the same rows, which lends its means and θ but never its λ.
        """
        sizes = self.spec.sizes if sizes is None else tuple(sizes)
        design = self.designer.design(sizes)
        terms = self.terms(design)
        method = method or self.spec.method
        family = self.target.family
        lacks_gcv = family.estimates_theta or family.name in SIGNATURES
        if self.spec.family.general or (method == "GCV" and lacks_gcv):
            method = "REML"
        problem = Problem(terms, self.target, self.weights, method, self.spec.gamma, self.held(terms, sp))
        shape = None
        if family.estimates_theta and (near or theta):
            shape = (near.family if near else family.with_theta(np.atleast_1d(np.array(theta)))).shape
        with np.errstate(all="ignore"):  # trial steps may overflow; they are rejected by their value
            rho = None if start is None else np.log(_flatten(terms, start))
            working = near.estimate.working if near and near.observed is self.observed else None
            known = Start(rho, near.estimate.eta if near else None, shape, working)
            if self._latest:
                self._latest.release()
            if self._mixed:
                fit: Fit = self._mixed.fit(self.spec.with_sizes(sizes), design, problem, known, near)
            else:
                fit = Fit(self.spec.with_sizes(sizes), design, solve(problem, known), self.observed)
        self._latest = fit.estimate.matrix
        return fit

    def terms(self, design: Design) -> tuple[Term, ...]:
        """The parametric term and the smooths as the engine sees them."""
        return self._prepare(design.parametric, None), *map(self._prepare, design.smooths, self.spec.smooths)

    def term(self, index: int, sizes: Sequence[Size]) -> Term:
        """One of those smooths."""
        return self._prepare(self.designer.term(index, sizes), self.spec.smooths[index])

    def held(self, terms: Sequence[Term], sp: Lambdas | None = None) -> Array:
        """λ for every penalty, NaN where it is to be estimated."""
        return _flatten(terms, [smooth.sp for smooth in self.spec.smooths] if sp is None else sp)

    def _prepare(self, term: Term, smooth: SmoothSpec | None) -> Term:
        if term not in self._prepared:
            if smooth is None:
                self._prepared[term] = prepared_parametric(term, self.spec, self.frame)
            else:
                self._prepared[term] = placed(term, [smooth.predictor], self.spec)
        return self._prepared[term]


def _keep_freed_memory() -> None:
    """glibc gives freed arrays back to the system, and faults them in again, unless it has freed a larger
    one before (M_MMAP_THRESHOLD in mallopt(3)). This one is never touched, so it costs nothing.
    """
    np.empty(31 << 20, dtype=np.uint8)


def _flatten(terms: Sequence[Term], lambdas: Lambdas) -> Array:
    """One value a penalty, NaN where none is given. The parametric ridge always has λ = 1."""
    flat = [1.0] * terms[0].penalties.shape[1]
    for term, given in zip(terms[1:], lambdas, strict=True):
        count = term.penalties.shape[1]
        flat += [value if value >= 0 else np.nan for value in (*given, *[-1.0] * count)[:count]]
    return np.array(flat, dtype=float)
