"""A table that R and Python compute alike, and models on it."""

import numpy as np

from edf_audit.bases.design import Designer
from edf_audit.formula.parser import parse
from edf_audit.formula.smooths import SmoothCall
from edf_audit.formula.terms import expand
from edf_audit.formula.tree import column_name
from edf_audit.model.frame import Factor
from edf_audit.model.spec import ModelSpec, ParametricSpec


def table(n=150):
    def u(prime):
        return np.arange(1, n + 1) * np.sqrt(prime) % 1

    def factor(prime, levels, ordered=False):
        return Factor((len(levels) * u(prime)).astype(int), tuple(levels), ordered)

    return {
        "y": u(2),
        "x": 3 * u(3) ** 2,
        "z": 20 * u(5) - 5,
        "w": u(7) - 0.3,
        "skewed": -(np.log(u(11)) ** 3),
        "month": 1 + np.floor(12 * u(13)),
        "row": np.floor(12 * u(17)),
        "two": np.full(n, 2.0),
        "flag": np.floor(2 * u(29)),
        "f": factor(19, "abc"),
        "g": factor(23, "AB"),
        "o": factor(31, "abcde", ordered=True),
    }


def model(formula, frame, knots=None, select=False):
    terms = expand(parse(formula))
    calls = enumerate(map(SmoothCall, terms.smooths))
    smooths = tuple(smooth for position, call in calls for smooth in call.specs(position, frame, knots or {}))
    parametric = tuple(ParametricSpec(tuple(map(column_name, term))) for term in terms.parametric)
    return ModelSpec("y", smooths, parametric, terms.intercept, select=select)


def design(formula, frame, **settings):
    spec = model(formula, frame, **settings)
    return Designer(spec, frame).design(spec.sizes)


def hat_matrix(term, lambdas=1.0):
    """The smoother of a term with an intercept, which does not depend on the term's coordinates."""
    columns = np.column_stack([np.ones(len(term.block)), term.block.dense()])
    ridge = np.append(0, (term.penalties * lambdas).sum(axis=1))
    q = np.linalg.qr(np.vstack([columns, np.diag(np.sqrt(ridge))]))[0][: len(columns)]
    return q @ q.T
