"""What pyGAM's summary() prints. Its Rank is a term's number of splines, and its EDoF the term's edf."""

from __future__ import annotations

import re
from collections.abc import Sequence

from edf_audit.model.errors import DataError
from edf_audit.model.loaded import ModelSummary, TermSummary
from edf_audit.sources.naming import numbered
from edf_audit.sources.pygam.terms import DEFAULT_LAM
from edf_audit.sources.reported.shape import Shape

NOTE = (
    "Rank was read as k and EDoF as the edf, with pyGAM's default penalty assumed. pyGAM counts the "
    "intercept in the first term's EDoF, and its split between terms depends on their order, so the "
    "ratios are approximate."
)

_TERM = re.compile(r"\s*((s|te|f)\(([\d, ]+)\))\s+\[([^]]*)\]*\s+(\d{1,7})\s+(-?\d+\.\d(?=\s))?")


def summaries(lines: Sequence[str]) -> list[ModelSummary]:
    tables: list[list[re.Match[str]]] = []
    for line in lines:
        if line.split()[:2] == ["Feature", "Function"]:
            tables.append([])
        elif tables and (term := _TERM.match(line + " ")):
            tables[-1].append(term)
    return [_summary(table) for table in tables if any(term[2] != "f" for term in table)]


def _summary(table: Sequence[re.Match[str]]) -> ModelSummary:
    terms, untuned = [], False
    for label, term in zip(numbered(term[1] for term in table), table, strict=True):
        _, kind, features, lambdas, rank, printed = term.groups()
        if kind == "f":
            continue
        if printed is None:
            raise DataError(
                "pyGAM left EDoF empty, as it does when a model has more coefficients than rows. "
                "Ask the authors for the saved model and its data."
            )
        count, edf = min(features.count(",") + 1, 10), min(max(float(printed), 0), int(rank))
        centred = Shape(kind, ("ps",) * count, (1,) * count)
        k = centred.size_for(int(rank) - 1)
        shape = Shape(
            kind, centred.bases, centred.dimensions, varying=term is table[0] or edf > int(rank) - 1
        )
        columns = int(rank) - shape.centred
        terms.append(
            TermSummary(label, k, columns, shape.null_dim(k, columns), edf, edf_exact=False, basis="ps")
        )
        untuned |= set(lambdas.split()) == {str(DEFAULT_LAM)}
    return ModelSummary(tuple(terms), method="fixed" if untuned else None, tuned=False if untuned else None)
