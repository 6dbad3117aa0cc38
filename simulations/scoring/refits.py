"""What refitting a data set by hand shows. Nothing here depends on the audit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from edf_audit import EdfAuditError
from edf_audit.api.internals import Array, Fit, Model, Size
from simulations.scoring.data import Sample
from studies.models import bind

_ROOM_FOR_OTHERS = 40


def aic_fall(sample: Sample) -> float:
    """On doubling the scored smooth's k, in every margin."""
    model = _model(sample)
    sizes = list(model.spec.sizes)
    for index in range(sample.smooth.terms):
        sizes[index] = tuple(np.minimum(2 * np.array(sizes[index]), model.ceiling(index)).tolist())
    own = model.fit()
    before, after = own.aic, model.fit(sizes, near=own).aic
    return np.nan if before is None or after is None else before - after


def harm(sample: Sample) -> float:
    """The true squared error at the model's k over that at a large k, for the level that suffers most.

    Each k gets its best choice of λ, so that the ratio is about k and not about the criterion. The other
    smooths get room in both: under a fixed scale, a large basis would fit what they miss.
    """
    model, n, scored = _model(sample), len(sample.table), sample.smooth.terms
    others = [(min(_ROOM_FOR_OTHERS, n // 6),)] * (len(model.spec.smooths) - scored)
    own, large = (
        np.min([_errors(sample, model, fit) for fit in _fits(model, [*sizes, *others], scored)], axis=0)
        for sizes in (model.spec.sizes[:scored], sample.smooth.large(model, n // 2))
    )
    return float(np.max(own / large))


def _model(sample: Sample) -> Model:
    return bind(sample.formula, sample.table, **sample.keywords)


def _fits(model: Model, sizes: list[Size], scored: int) -> Iterator[Fit]:
    """REML from its usual start, then REML and GCV from a rough one, which finds a weak cycle."""
    first = model.fit(sizes, "REML")
    yield first
    columns = first.spans[scored - 1].stop - first.spans[0].start
    with suppress(EdfAuditError):
        for power in range(0, -12, -2):
            start = [[10.0**power] * len(sp) if j < scored else sp for j, sp in enumerate(first.sp)]
            if sum(model.fit(sizes, "REML", start, near=first).edf[:scored]) > columns / 2:
                break
        yield model.fit(sizes, "REML", start=start, near=first)
        if not first.family.estimates_theta:
            yield model.fit(sizes, "GCV", start=start, near=first)


def _errors(sample: Sample, model: Model, fit: Fit) -> Array:
    errors = []
    for index, smooth in enumerate(model.spec.smooths[: sample.smooth.terms]):
        rows = sample.table.g == smooth.level if smooth.level else slice(None)
        errors.append(np.var((fit.smooth_values(index, model.frame)[0] - sample.truth)[rows]))
    return np.array(errors)
