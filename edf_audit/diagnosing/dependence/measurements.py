"""An explanation of the errors, in the figures that users know."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.diagnosing.context import ResidualContext
from edf_audit.diagnosing.dependence.candidate import Kind
from edf_audit.diagnosing.dependence.screen import modelled
from edf_audit.diagnosing.dependence.search import Explanation
from edf_audit.diagnosing.rows import ROW_ORDER, SERIES
from edf_audit.engine.error_models.latent import LatentErrors
from edf_audit.engine.error_models.processes import Field, Markov
from edf_audit.engine.error_models.series import Gliding, Seasonal, Variant
from edf_audit.model.checks import Autocorrelation, Clustering, Measurement, SpatialCorrelation
from edf_audit.model.frame import Array


def _only_groups(process: Markov, parameters: Array) -> bool:
    """Whether rows share each time's error, and nothing of it is left at the next."""
    return process.tied and process.coefficients(parameters)[0] < 0.01


def design_effect(found: Explanation, errors: LatentErrors) -> float:
    """The variance of the best estimate of a mean, over what independent errors of that size would give."""
    information = errors.times(np.ones(len(errors.values))).sum()
    return float(errors.values.sum() / information / (1 + sum(found.variances)))


def measurements(
    context: ResidualContext, found: Explanation, evidence: float, undecided: bool
) -> dict[Kind, Measurement]:
    """For each kind, that of its first candidate, and of that one's processes the one with most variance.

    Series of their own beside one that they share are given with it.
    """
    structure, measured = found.structure, dict[Kind, Measurement]()
    shares = np.array(found.variances) / (1 + sum(found.variances))
    for position in np.lexsort((shares, [each == found.candidates[0] for each in found.candidates])):
        if position < found.beside_own:
            continue
        candidate, process = found.candidates[position], structure.processes[position]
        parameters, share = structure.split(found.best.parameters)[position], float(shares[position])
        each: Measurement
        if isinstance(process, Field):
            each = SpatialCorrelation(candidate.along, process.range(parameters), share, evidence, undecided)
        elif candidate.runs:
            each = Clustering((), 0, share, evidence, undecided)
        elif (
            candidate.series and isinstance(process, Markov | Gliding) and process.outlasts_series(parameters)
        ):
            candidate = replace(candidate, kind="clustering")
            along = candidate.along[0] if modelled(context, candidate.series) else None
            count = context.rows.count(candidate.series)
            each = Clustering(candidate.series, count, share, evidence, undecided, along)
        elif isinstance(process, Markov) and not candidate.series and _only_groups(process, parameters):
            candidate = replace(candidate, kind="clustering")
            each = Clustering(candidate.along, len(process.gaps), share, evidence, undecided)
        elif isinstance(process, Markov | Variant):
            markov = process if isinstance(process, Markov) else process.markov
            coefficients = process.coefficients(parameters)
            near = (
                float(process.correlation(markov.step, parameters))
                if isinstance(process, Gliding)
                else coefficients[0] / (1 - sum(coefficients[1:]))
            )
            # Another candidate's process has a remedy of its own, and is no part of these errors.
            alike = [each == candidate for each in found.candidates]
            share = found.variances[position] / (1 + float(np.dot(found.variances, alike)))
            each = Autocorrelation(
                time=None if candidate.along == (ROW_ORDER,) else candidate.along[0],
                series=tuple(name for name in candidate.series if name != SERIES),
                coefficients=coefficients,
                step=markov.step,
                even=markov.even,
                tied=markov.tied,
                share=1.0 if share > 0.99 else share,
                correlation=share * near,
                evidence=evidence,
                undecided=undecided,
                finer=candidate.along[1:],
                window=candidate.window,
                period=process.period if isinstance(process, Seasonal) else 0,
                smooth=isinstance(process, Gliding),
            )
        else:
            count = context.rows.count(candidate.along)
            each = Clustering(candidate.along, count, share, evidence, undecided, candidate.slope)
        earlier = measured.get(candidate.kind)
        if (
            isinstance(each, Autocorrelation)
            and isinstance(earlier, Autocorrelation)
            and each.tied != earlier.tied
        ):
            each = replace(earlier, shared=each) if each.tied else replace(each, shared=earlier)
        measured[candidate.kind] = each
    return measured
