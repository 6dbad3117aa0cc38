"""Fits whose errors have a structure: those of gamm, of gamm4, and of bam with rho."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edf_audit.bases.design import Design
from edf_audit.engine.error_models.estimation import MixedEstimate, solve_mixed
from edf_audit.engine.error_models.linear_mixed import Point
from edf_audit.engine.error_models.structure import ErrorStructure
from edf_audit.engine.matrix import Weights
from edf_audit.engine.response import Response
from edf_audit.engine.solver import Problem, Start
from edf_audit.fitting.error_structure import effect_columns, error_structure, variance_function
from edf_audit.fitting.fit import Fit
from edf_audit.fitting.response import read_response
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Frame
from edf_audit.model.spec import Method, ModelSpec

MAX_PARAMETERS = 100  # the cost of a step grows with their square


@dataclass(frozen=True, eq=False)
class MixedFit(Fit):
    """``estimate.eta`` has the predicted random effects. What is reported leaves them out, as in gamm."""

    structure: ErrorStructure
    mixed: MixedEstimate

    @property
    def working(self) -> tuple[Weights, Array]:
        response = self.mixed.working.response
        return self.mixed.errors, response.y - response.offset

    @property
    def normalised_residuals(self) -> Array:
        return self.mixed.errors.normalised(self.mixed.working.response.y - self.linear_predictor)

    @cached_property
    def linear_predictor(self) -> Array:
        return self.mixed.working.eta

    @property
    def score(self) -> float:
        """For a Gaussian gamm, minus what ``logLik`` gives for its lme object under ML."""
        if self.estimate.problem.method == "GCV":
            return super().score
        return (self.estimate.criterion + self.mixed.errors.log_determinant) / 2

    @cached_property
    def scale(self) -> float:
        if self.spec.errors.function or self.estimate.problem.method in ("fREML", "GCV"):
            return self.estimate.optimum.evaluation.scale
        return self.estimate.response.scale or self.solution.deviance / max(self.residual_df, 1e-8)

    @cached_property
    def log_likelihood(self) -> float | None:
        """Given the smooths, with the random effects integrated out, so that AIC compares with gam's.

        PQL has no likelihood. bam ignores the correlation of working residuals, and in a lone Gaussian
        series it scales the first row like the rest.
        """
        errors, response = self.spec.errors, self.mixed.working.response
        if self.family.quasi or (errors.function == "gamm" and not self.family.linear):
            return None
        if not self.family.linear:
            conditional = super().log_likelihood or 0.0
            return conditional - self._effects_cost / 2 if errors.function else conditional
        scale = response.scale or max(self.solution.deviance / response.n, 1e-300)
        misfit = self.solution.deviance / scale + response.saturated(scale)[0]
        first_row = float(np.log1p(-(errors.rho**2))) if errors.ar_start is None else 0.0
        return -(misfit + self.mixed.errors.log_determinant + first_row) / 2

    @cached_property
    def aic_df(self) -> float:
        return super().aic_df + len(self.mixed.parameters)

    @property
    def _effects_cost(self) -> float:
        """What the Laplace approximation adds to the deviance for the random effects: u'u/φ + log |M|."""
        errors, residuals = self.mixed.errors, self.mixed.working.response.y - self.linear_predictor
        squares = residuals @ errors.times(residuals) - np.sum(self.normalised_residuals**2)
        return float(squares / self.scale + errors.log_volume)

    def held_out(self, frame: Frame) -> tuple[Array, Array]:
        """Each row is scored alone, as one of a new group. A Gaussian row gets its marginal variance."""
        if not self.family.linear:
            return super().held_out(frame)
        response, eta, errors = read_response(self.spec, frame), self.predict(frame)[0], self.spec.errors
        variances = 1 / response.weights
        if errors.variance:
            function = variance_function(errors.variance, frame, self.spec.response)
            variances = variances * function(function.parameters(errors.variance), eta)
        for block in errors.random:
            columns = effect_columns(block, frame)
            covariance = np.reshape(block.values, (columns.shape[1], -1))
            variances = variances + np.einsum("ij,ij->i", columns @ covariance, columns)
        return replace(response, weights=1 / variances).log_density(eta, self.scale), (response.y - eta) ** 2


class MixedFitter:
    """A specification's error model on its data, shared between the fits at every k."""

    def __init__(self, spec: ModelSpec, frame: Frame, observed: Response, target: Response) -> None:
        """``target`` is the ``observed`` response with a first guess at θ."""
        self._spec, family, function = spec, observed.family, spec.errors.function
        if function and family.estimates_theta:
            raise UnsupportedError(f"{function}() cannot estimate the parameter of the {family.name} family")
        if function and (spec.select or spec.gamma != 1):
            raise UnsupportedError(f"{function}() has neither select nor gamma")
        if function and not observed.weights.all():
            raise DataError(f"{function}() cannot fit rows of weight zero; leave them out")
        if spec.errors.variance and (not family.linear or spec.offsets or spec.weights):
            raise UnsupportedError(
                "a variance function needs the gaussian family and identity link, with no offset or weights"
            )
        self._observed, self._target = observed, target
        first = target.working(observed.first_predictor())
        self._structure = error_structure(spec, frame, first.expected)
        if (count := len(self._structure.neutral)) > MAX_PARAMETERS:
            raise UnsupportedError(
                f"the errors and random effects have {count:,} parameters; the limit is {MAX_PARAMETERS}"
            )
        if variance := self._structure.variance:
            for each in variance.spec.values:
                if each.fixed and each.stratum not in ("", *variance.names):
                    raise DataError(f"the variance function has no stratum '{each.stratum}'")

    def fit(
        self, spec: ModelSpec, design: Design, problem: Problem, start: Start, near: Fit | None
    ) -> MixedFit:
        """A given start for λ at the specification's own k is a saved fit's, and stays at its own peak.

        Otherwise the search also begins from neutral errors, unless it did so for ``near`` at this same k.
        """
        structure, response = self._structure, self._target
        alike = isinstance(near, MixedFit) and near.structure is structure
        known = structure.parameters(near.spec.errors if near and alike else spec.errors)
        starts = [Point(start.rho, known)]
        saved = start.rho is not None and near is None and spec.sizes == self._spec.sizes
        again = start.rho is not None and near is not None and near.sizes == spec.sizes
        if not saved and not again and (known != structure.neutral).any():
            starts.append(Point(None, structure.neutral))
        if start.shape is not None:
            response = response.with_shape(start.shape)
        if spec.errors.function == "gamm" and (spec.scale < 0 or spec.family.name == "nb"):
            response = replace(response, scale=None)
        held = saved and not np.isnan(problem.held).any()  # as lme left it, though it may not have converged
        problem = replace(problem, response=response, method=self._method(problem.method))
        mixed = solve_mixed(problem, structure, starts, start.eta, held)
        optimum = replace(mixed.working.optimum, converged=mixed.converged)
        estimate = replace(mixed.working, optimum=optimum, response=mixed.response, eta=mixed.eta)
        spec = replace(spec, errors=structure.described(mixed.parameters), method=self._method(spec.method))
        return MixedFit(spec, design, estimate, self._observed, structure, mixed)

    def _method(self, asked: Method) -> Method:
        """gamm and gamm4 have REML only for a linear mixed model, and bam has rho otherwise only by fREML."""
        function, linear = self._spec.errors.function, self._observed.family.linear
        if function is None:
            return asked if linear else "fREML"
        exact = linear and not (function == "gamm" and self._spec.offsets)
        return "REML" if exact and asked in ("REML", "fREML") else "ML"
