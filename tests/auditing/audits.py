"""Shorthand for the tests of the audit."""

from pathlib import Path

import numpy as np
import pandas as pd

import edf_audit
from tests.auditing import situations

FIELD = Path(__file__).parent.parent / "data" / "field"


def field(name):
    return pd.read_csv(FIELD / f"{name}.csv")


def audited(formula, data, **options):
    """The JSON record of the one model."""
    return edf_audit.audit(formula, data=data, **options).to_dict()["models"][0]


def situation(name, seed=0, **options):
    table, formula, keywords = getattr(situations, name)(np.random.default_rng(seed))
    return audited(formula, table, **keywords, **options)


def found(model, name):
    return next(check for check in model["checks"] if check["name"] == name)


def verdicts(model):
    return [term["verdict"] for term in model["terms"]]


def autoregressive(rng, n, *coefficients):
    """A stationary series, scaled to unit standard deviation."""
    series = rng.normal(size=n + 200)
    for t in range(len(coefficients), len(series)):
        series[t] += sum(c * series[t - lag] for lag, c in enumerate(coefficients, 1))
    return series[200:] / np.std(series[200:])
