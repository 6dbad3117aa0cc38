"""A fitted model, with what mgcv would report for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from edf_audit.bases.design import Design
from edf_audit.engine.bordered import submatrix
from edf_audit.engine.columns import Block, spans_of
from edf_audit.engine.edf import corrected_edf
from edf_audit.engine.groups import model_matrix
from edf_audit.engine.likelihoods.families import Family
from edf_audit.engine.matrix import ModelMatrix, Weights
from edf_audit.engine.pirls import Solution, working_model
from edf_audit.engine.response import Response
from edf_audit.engine.significance import variance_test, wald_test
from edf_audit.engine.solver import Estimate
from edf_audit.engine.stacked import StackedBlock
from edf_audit.fitting.response import read_offset, read_response
from edf_audit.model.frame import Array, Frame, row_count
from edf_audit.model.spec import ModelSpec, Size

Lambdas: TypeAlias = Sequence[Sequence[float]]  # the smoothing parameters of each smooth


@dataclass(frozen=True, eq=False)
class Fit:
    spec: ModelSpec  # with this fit's k
    design: Design
    estimate: Estimate
    observed: Response

    @property
    def sizes(self) -> tuple[Size, ...]:
        return self.spec.sizes

    @property
    def converged(self) -> bool:
        return self.estimate.optimum.converged

    @property
    def family(self) -> Family:
        """With the estimated θ."""
        return self.estimate.response.family

    @property
    def solution(self) -> Solution:
        return self.estimate.solution

    @cached_property
    def spans(self) -> list[slice]:
        """Each smooth's coefficients."""
        return self.estimate.problem.spans[1:]

    @cached_property
    def sp(self) -> tuple[tuple[float, ...], ...]:
        counts = [term.penalties.shape[1] for term in self.estimate.problem.terms]
        lambdas = self.estimate.lambdas
        return tuple(tuple(lambdas[span].tolist()) for span in spans_of(counts)[1:])

    @cached_property
    def edf(self) -> tuple[float, ...]:
        each = self.solution.edf
        return tuple(max(float(each[span].sum()), 0.0) for span in self.spans)

    @cached_property
    def edf_total(self) -> float:
        return float(self.solution.edf.sum())

    @cached_property
    def reference_df(self) -> tuple[float, ...]:
        each = self.solution.reference_edf
        return tuple(float(each[span].sum()) for span in self.spans)

    @cached_property
    def linear_predictor(self) -> Array:
        """Several are end to end."""
        return self.estimate.eta

    @property
    def deviance_residuals(self) -> Array:
        return self.estimate.response.deviance_residuals(self.estimate.eta)

    def working_residuals(self, predictor: int = 0) -> Array:
        """For each row, on the scale of one linear predictor."""
        return self._working_residuals.reshape(self.observed.predictors, -1)[predictor]

    @cached_property
    def _working_residuals(self) -> Array:
        return replace(self.observed, family=self.family).working(self.linear_predictor).residuals

    @property
    def working(self) -> tuple[Weights, Array]:
        """The precision and the pseudo-data, less offsets, of the linear model that agrees with this fit."""
        response = self.estimate.response
        if response.family.linear:
            return self.estimate.problem.weights, response.y - response.offset
        return working_model(response, self.estimate.eta, self.estimate.working)

    @property
    def score(self) -> float:
        """The smoothness criterion, on mgcv's scale."""
        value, response = self.estimate.criterion, self.estimate.response
        if self.estimate.problem.method != "GCV":
            constant = response.n * np.log(2 * np.pi) / self.spec.gamma if self.family.quasi else 0.0
            return float(value - constant) / 2
        if response.scale is None:
            return float(np.exp(value / response.n))
        return response.scale * (value / response.n - 1)

    @cached_property
    def scale(self) -> float:
        """Fletcher's (2012) estimate, which for Gaussian data is the usual one.

        For bam, and for mgcv's extended families, it is the criterion's own estimate.
        """
        response, eta = self.estimate.response, self.estimate.eta
        if response.scale is not None or self.family.extended or self.estimate.problem.method == "fREML":
            return self.estimate.optimum.evaluation.scale
        mu = self.family.link.mean(eta)
        variance, slope, _ = self.family.variance(mu)
        skew = max(float(np.mean(slope * (response.y - mu) / variance, where=response.weights > 0)), -0.9)
        pearson = float(np.sum(response.pearson(eta) ** 2))
        return max(pearson / max(self.residual_df, 1e-8) / (1 + skew), 1e-300)

    @property
    def residual_df(self) -> float:
        return self.estimate.response.n - self.edf_total

    @cached_property
    def log_likelihood(self) -> float | None:
        """None for a quasi family."""
        if self.family.quasi:
            return None
        return self.estimate.response.log_likelihood(self.estimate.eta, self._likelihood_scale)

    @cached_property
    def aic_df(self) -> float:
        """As in mgcv, a scale counts even when it is given."""
        thetas = len(self.family.shape) if self.family.estimates_theta else 0
        with np.errstate(all="ignore"):
            return corrected_edf(self.estimate, self.scale) + thetas + (not self.family.unit_scale)

    @property
    def aic(self) -> float | None:
        return None if self.log_likelihood is None else 2 * (self.aic_df - self.log_likelihood)

    @property
    def comparable_aic(self) -> float | None:
        """None also where working residuals are correlated, as that is no likelihood for the response."""
        return None if self.spec.errors.correlated and not self.family.linear else self.aic

    def log_p(self, index: int) -> float:
        """The natural log of a smooth's p-value."""
        span, penalties = self.spans[index], self.estimate.penalties
        # Beside a family's own parameters bam tests as if the scale were estimated.
        by_f = self.estimate.problem.method == "fREML" and self.family.estimates_theta
        residual_df = None if self.estimate.response.scale and not by_f else max(round(self.residual_df), 1)
        if span.start == span.stop:
            return 0.0
        if (self.estimate.aliased | ~penalties.penalised)[span].any():
            return wald_test(self.solution, span, self.scale, residual_df)
        random = np.zeros(len(penalties.penalised), dtype=bool)
        for other, smooth in enumerate(self.spec.smooths):
            random[self.spans[other]] = other != index and smooth.random
        solution = self.estimate.optimum.evaluation.solution.expected
        return variance_test(solution, span, random & penalties.penalised, self.scale, residual_df)

    def parametric(self) -> list[tuple[str, float, float]]:
        """The name, estimate and standard error of each parametric coefficient that the data identify."""
        count = len(self.design.names)
        native = self._parametric_map
        estimates = native @ self.solution.coefficients[:count]
        variances = np.einsum("ij,ij->i", native @ self.solution.inverse[:count, :count], native)
        rows = zip(
            self.design.names, estimates.tolist(), np.sqrt(variances * self.scale).tolist(), strict=True
        )
        edf = self.solution.edf
        return [row for row, share in zip(rows, edf, strict=False) if abs(share) > 1e-12]

    def smooth_values(self, index: int, frame: Frame) -> tuple[Array, Array]:
        """One smooth at new covariate values, with standard errors."""
        span = self.spans[index]
        matrix = model_matrix([self.design.smooth_block(index, frame)])
        variances = matrix.quadratic(submatrix(self.solution.inverse, span))
        return matrix.times(self.solution.coefficients[span]), np.sqrt(np.maximum(variances, 0) * self.scale)

    def predict(self, frame: Frame, predictor: int = 0) -> tuple[Array, Array]:
        """One linear predictor for new rows, with standard errors."""
        matrix = self._matrix(self.design.blocks(frame))
        eta = matrix.times(self.solution.coefficients) + read_offset(self.spec, frame, row_count(frame))
        errors = np.sqrt(np.maximum(matrix.quadratic(self.solution.inverse), 0) * self.scale)
        rows = slice(predictor * row_count(frame), (predictor + 1) * row_count(frame))
        return eta[rows], errors[rows]

    def expected(self, frame: Frame) -> Array:
        """The mean of the response for new rows; under Cox's model, their relative hazard."""
        return self.family.mean(self._predictors(frame))

    def held_out(self, frame: Frame) -> tuple[Array, Array]:
        """The log density and the squared error of each new row, at the fitted mean and scale."""
        response, eta = replace(read_response(self.spec, frame), family=self.family), self._predictors(frame)
        return response.log_density(eta, self.scale), response.squared_error(eta)

    def _predictors(self, frame: Frame) -> Array:
        offset = read_offset(self.spec, frame, row_count(frame))
        return self._matrix(self.design.blocks(frame)).times(self.solution.coefficients) + offset

    def _matrix(self, blocks: Sequence[Block]) -> ModelMatrix:
        blocks = [Block(blocks[0].dense() @ self._parametric_map), *blocks[1:]]
        fitted = [term.block for term in self.estimate.problem.terms]
        pairs = zip(fitted, blocks, strict=True)
        return self.observed.matrix(
            [own.alike(new) if isinstance(own, StackedBlock) else new for own, new in pairs]
        )

    @property
    def _parametric_map(self) -> Array:
        native = self.estimate.problem.terms[0].native
        return np.eye(len(self.design.names)) if native is None else native

    @property
    def _likelihood_scale(self) -> float:
        response = self.estimate.response
        if self.family.unit_scale:
            return 1.0
        if response.scale is not None:
            return response.scale
        if self.family.name == "gaussian":
            return max(response.deviance(self.estimate.eta) / response.n, 1e-300)
        return self.scale if self.estimate.problem.method == "GCV" else self.estimate.optimum.evaluation.scale
