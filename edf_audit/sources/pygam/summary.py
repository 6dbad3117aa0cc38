"""A pyGAM model as it was fitted: the size, null space and edf of each smooth."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from edf_audit.engine.likelihoods.families import family_for
from edf_audit.model.loaded import ModelSummary, TermSummary
from edf_audit.sources.containers.pickle.objects import number
from edf_audit.sources.influence import working_weights
from edf_audit.sources.naming import numbered
from edf_audit.sources.pygam.matrices import exact_edf, linear_predictor, margin_root
from edf_audit.sources.pygam.recovery import own_split, recover_edf
from edf_audit.sources.pygam.stored import FAMILIES, LINKS, StoredGam
from edf_audit.sources.pygam.terms import DEFAULT_LAM, Marginal, PygamTerm

_MOST_RECOVERED = 2000  # coefficients; the work grows with their cube
_SMALL_BASIS = 24  # a penalty's null space has the same dimension at any larger size


def smooth_labels(gam: StoredGam) -> dict[int, str]:
    """The label of each smooth, by its place among the terms."""
    places = [index for index, term in enumerate(gam.terms) if term.smooth]
    return dict(zip(places, numbered(gam.terms[index].label for index in places), strict=True))


def untuned_labels(gam: StoredGam) -> list[str]:
    return [
        label
        for index, label in smooth_labels(gam).items()
        if {lam for margin in gam.terms[index].margins for _, lam in margin.active_penalties} == {DEFAULT_LAM}
    ]


def summarise(gam: StoredGam, edf: Sequence[float | None], exact: bool, total: float) -> ModelSummary:
    """``edf`` has an entry for every term."""
    terms = []
    for index, label in smooth_labels(gam).items():
        term, value = gam.terms[index], edf[index]
        columns = term.size - gam.centred(term)
        terms.append(
            TermSummary(
                label=label,
                k=tuple(margin.size for margin in term.margins),
                columns=columns,
                null_dim=_null_dim(term) - gam.centred(term),
                edf=None if value is None else min(max(number(value), 0.0), columns),
                edf_exact=exact,
                basis=" x ".join(map(_basis_name, term.margins)),
            )
        )
    settings = gam.settings
    family = FAMILIES.get(settings.distribution, settings.distribution)
    return ModelSummary(
        tuple(terms),
        n=gam.rows,
        family=family if settings.expectile is None else f"expectile({settings.expectile:g})",
        link=LINKS.get(settings.link, settings.link),
        method="fixed",
        edf_total=number(total),
        tuned=False if untuned_labels(gam) else None,
    )


def summarise_file(gam: StoredGam) -> ModelSummary:
    """The summary that the model allows without its data."""
    others = [term for term in gam.terms if term.kind != "intercept"]
    if len(others) == 1 and not gam.wide:
        return summarise(gam, [gam.edf - (len(gam.terms) - 1)] * len(gam.terms), True, gam.edf)
    if len(gam.coefficients) > _MOST_RECOVERED:
        rough = [None] * len(gam.terms) if gam.wide else own_split(gam).tolist()
        return summarise(gam, rough, False, gam.edf)
    if gam.wide:
        edf = _edf_if_evenly_spread(gam)
        return summarise(gam, edf, False, sum(edf))
    recovered, certified = recover_edf(gam)
    return summarise(gam, recovered.tolist(), certified, gam.edf)


def _edf_if_evenly_spread(gam: StoredGam) -> list[float]:
    """A fit with too many coefficients leaves a wrong covariance, so imagine data over the same ranges."""
    generator = np.random.default_rng(0)
    used = max(max(feature + 1, -feature) for feature in gam.used_features)
    features = np.ones((gam.rows, min(2 * used, gam.features)))
    for margin in gam.margins:
        features[:, margin.feature] = generator.permutation(np.linspace(*margin.data_range, gam.rows))
    weights = np.ones(gam.rows)
    if gam.family:
        weights = np.nan_to_num(working_weights(family_for(gam.family), linear_predictor(gam, features)))
    return exact_edf(gam, features, weights)


def _null_dim(term: PygamTerm) -> int:
    def unpenalised(margin: Marginal) -> int:
        size = min(margin.size, _SMALL_BASIS)
        root = margin_root(margin, size)
        return size - int(np.linalg.matrix_rank(root)) if len(root) else margin.size

    return math.prod(map(unpenalised, term.margins))


def _basis_name(margin: Marginal) -> str:
    return {"l": "linear", "f": "factor"}.get(margin.kind, "cp" if margin.cyclic else "ps")
