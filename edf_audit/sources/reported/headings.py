"""What the columns of a table of smooths are called."""

from __future__ import annotations

import re

_SPELLINGS = {
    "term": "term terms smooth smooths smoothterm smoothterms bsmoothterms smoother label variable predictor "
    "covariate parameter featurefunction",
    "k": "k basisdimension basisdimensionk basissize basissizek knots maxk",
    "k'": "k' kprime maxedf columns",
    "edf": "edf edof effectivedf estimateddf estdf effdf effectivedegreesoffreedom "
    "effectivedegreesoffreedomedf estimateddegreesoffreedom",
    "Ref.df": "refdf refedf referencedf",
    "k-index": "kindex",
    "p-value": "p pvalue kcheckp",
    "basis": "basis bs basistype type",
    "method": "method criterion",
    "model": "model response",
    "statistic": "statistic f fvalue chisq t tvalue z zvalue",
    "estimate": "estimate",
}
_MEANINGS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_PRIMES = str.maketrans("’′‘`´", "'''''")
_PHRASES = re.compile(
    r"(b\. )?smooth terms?|ref\.? df|[pftz] value|chi\.? sq|k index|basis (dimension|size)|std\.? error",
    re.IGNORECASE,
)

NUMBERS = ("k", "k'", "edf", "Ref.df", "k-index", "p-value", "statistic", "estimate")


def meaning(heading: str) -> str:
    """Empty for a heading that says nothing about k. read.csv and data.frame turn k' into k."""
    heading = heading.strip().translate(_PRIMES).lower()
    return "k'" if heading == "k." else _MEANINGS.get(re.sub(r"[^a-z']", "", heading), "")


def unspaced(line: str) -> str:
    """With each heading of several words made one, at the same place."""
    return _PHRASES.sub(lambda phrase: phrase[0].replace(" ", "_"), line)
