"""The saved pyGAM and statsmodels models, and answers for live ones from their own matrices."""

import contextlib
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, null_space

from edf_audit.fitting import Model
from edf_audit.model.options import ReadOptions
from edf_audit.sources import read

FORMATS = Path(__file__).parents[1] / "data" / "formats"
MODELS = FORMATS / "models"
SIM = FORMATS / "data" / "sim.csv"
EXPECTED = {
    name: entry
    for name, entry in json.loads((FORMATS / "expected.json").read_text()).items()
    if not name.endswith((".rds", ".RData"))
}
READABLE = [name for name, entry in EXPECTED.items() if entry["expect"] == "read"]


def load(source, **options):
    (model,) = read(source, ReadOptions(**options))
    return model


def expected_smooths(model):
    return [t for t in model["terms"] if t["kind"] not in ("linear_term", "factor_term", "intercept_term")]


def data_options(model):
    """What a pyGAM fixture was fitted to."""
    options = {key: model[key] for key in ("response", "columns", "weights", "exposure")}
    return {"data": pd.read_csv(SIM).head(model["n"]), **options}


def edf_of(model):
    return [term.edf for term in model.summary.terms]


def refit_at_saved_lambda(model):
    return Model(model.spec, model.frame).fit(sp=model.saved.sp)


def quietly(call, *args, **keywords):
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        return call(*args, **keywords)


def features(n=300, seed=0):
    """Three uniform columns, a positive multiplier and a factor, and a signal in all of them."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(size=(n, 3)), rng.uniform(0.5, 2, n), rng.integers(0, 4, n)])
    signal = np.sin(6 * X[:, 0]) + np.cos(4 * X[:, 1]) * X[:, 3] / 2 + 0.3 * X[:, 2] + 0.2 * X[:, 4]
    return X, signal, rng


def pygam_edf(gam, X, weights=1.0):
    """Each smooth's trace of F = (X'WX + S)⁻¹X'WX, from pyGAM's own columns and penalties, centred."""
    columns, penalty = gam._modelmat(X).toarray(), gam._P().toarray()
    mu = gam.predict_mu(X)
    weights = weights / (gam.link.gradient(mu, gam.distribution) ** 2 * gam.distribution.V(mu))
    spans = [gam.terms.get_coef_indices(j) for j in range(len(gam.terms))]
    holders = [
        np.allclose(columns[:, span].sum(axis=1), 1)
        and np.abs(penalty[np.ix_(span, span)].sum(axis=1)).max() <= 1e-12 * np.abs(penalty).max()
        for span in spans
    ]
    kept = [
        null_space(columns[:, span].mean(axis=0)[None])
        if holds and sum(holders) > 1 and not term.isintercept
        else np.eye(len(span))
        for term, span, holds in zip(gam.terms, spans, holders, strict=True)
    ]
    Z = block_diag(*kept)
    X, S = columns @ Z, Z.T @ (penalty + np.sqrt(np.finfo(float).eps) * np.eye(len(penalty))) @ Z
    if sum(holders) > 1 and not gam.fit_intercept:
        X, S = np.column_stack([X, np.ones(len(X))]), block_diag(S, 0)
    information = X.T @ (weights[:, None] * X)
    parts = np.split(
        np.diag(np.linalg.solve(information + S, information)), np.cumsum([z.shape[1] for z in kept])
    )
    smooth = [term._name in ("spline_term", "tensor_term") for term in gam.terms]
    return [part.sum() for part, wanted in zip(parts, smooth, strict=False) if wanted]
