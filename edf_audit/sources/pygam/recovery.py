"""Per-term edf from a pyGAM file alone.

The file holds V = G H G, with H = XᵀWX and G = (H + S)⁻¹, and S can be rebuilt. In coordinates where S is
the identity, V and H share their eigenvectors, and an eigenvalue h of H gives v = h / (1 + h)² of V. So each
v leaves one choice, between h and 1 / h, and the direction's edf h / (1 + h) is below or above a half.

H is linear in those choices, and it is zero between B-splines that do not overlap. That is a least-squares
problem in binary unknowns, which a beam search solves, with pyGAM's own split as a rough guide. The search
sees the stored total edf only to two decimals. The rest of its digits, which a wrong set of choices cannot be
expected to hit, certify the answer.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from edf_audit.model.frame import Array
from edf_audit.sources.influence import block_diagonal, finite, triangle
from edf_audit.sources.pygam.matrices import ridge, term_root
from edf_audit.sources.pygam.stored import StoredGam
from edf_audit.sources.pygam.terms import Marginal, PygamTerm

_BEAM = 128
_EQUATIONS_PER_CHOICE = 8
_NOISE_LEVELS = (
    1e-2,
    1e-4,
    0.1,
    1.0,
    10.0,
)  # of H's zeros, against a typical entry: gaps in the data blur them
_TOTAL_SLACK = 0.02
_SPLIT_SLACK = 0.3
_TOTAL_TOLERANCE = 1e-9
_AGREEMENT = 1e-4


@dataclass(frozen=True, eq=False)
class _Problem:
    """One column for each eigenvector. Its h is ``low``, or ``1 / low`` where the choice is True."""

    low: Array
    zeros: Array  # rows whose product with h is an entry of H that must vanish
    shares: Array  # of each eigenvector that lies in each term
    unpenalised: Array  # the share that lies in the penalties' null space

    def edf(self, choices: Array) -> Array:
        return np.where(choices, 1, self.low) / (1 + self.low)


def recover_edf(gam: StoredGam) -> tuple[Array, bool]:
    """Each term's edf, centred as in ``exact_edf``, and whether it is certified."""
    whitener, unpenalised = _whitener(gam)
    estimates = []
    for dispersion in gam.dispersions:
        problem = _pose(gam, gam.covariance / dispersion, whitener, unpenalised)
        for noise in _NOISE_LEVELS:
            by_direction = problem.edf(_search(problem, gam, noise))
            by_term = by_direction @ problem.shares.T
            matches = np.abs(by_direction.sum(axis=1) - gam.edf) < _TOTAL_TOLERANCE
            if matches.any():
                agreed = np.ptp(by_term[matches], axis=0).max() < _AGREEMENT
                best = matches.argmax()
                return by_term[best], bool(agreed and _determined(gam, problem, by_direction[best]))
            estimates.append(by_term[0])
    if gam.constrained:  # an active constraint's huge penalty leaves V with too few digits
        return own_split(gam), False
    return estimates[len(_NOISE_LEVELS) - 1], False  # the likeliest dispersion, at the most forgiving noise


def own_split(gam: StoredGam) -> Array:
    """pyGAM's figures, less the constant. They give whatever terms have in common to the first of them."""
    edf = np.array([gam.edf_by_coefficient[span].sum() for span in gam.spans])
    if gam.has_intercept or gam.shares_constant:
        edf[next(index for index, term in enumerate(gam.terms) if term.sums_to_one)] -= 1
    return edf


def _whitener(gam: StoredGam) -> tuple[Array, Array]:
    """T with S = T Tᵀ, one block a term, and which of its columns only the ridge penalises."""
    blocks, unpenalised = [], []
    for index, term in enumerate(gam.terms):
        padded = np.vstack([term_root(gam, index), np.zeros((term.size, term.size))])
        _, sizes, directions = np.linalg.svd(finite(padded), full_matrices=False)
        blocks.append(directions.T * np.sqrt(sizes**2 + ridge(gam)))
        unpenalised.append(sizes <= 1e-13 * sizes[0])
    return block_diagonal(blocks), np.concatenate(unpenalised)


def _pose(gam: StoredGam, covariance: Array, whitener: Array, unpenalised: Array) -> _Problem:
    values, vectors = np.linalg.eigh(finite(whitener.T @ covariance @ whitener))
    values = np.clip(np.abs(values), 1e-30, 0.25)
    directions = whitener @ vectors
    first, second = np.nonzero(np.triu(block_diagonal([_apart(term) for term in gam.terms])))
    most = _EQUATIONS_PER_CHOICE * len(values)
    if len(first) > most:
        kept = np.random.default_rng(0).choice(len(first), most, replace=False)
        first, second = first[kept], second[kept]
    return _Problem(
        low=2 * values / (1 - 2 * values + np.sqrt(1 - 4 * values)),
        zeros=directions[first] * directions[second] * np.median(np.diag(covariance)),
        shares=_shares(gam, whitener, vectors),
        unpenalised=(vectors[unpenalised] ** 2).sum(axis=0),
    )


def _apart(term: PygamTerm) -> Array:
    """Which pairs of the term's columns are never both non-zero in a row."""
    return ~reduce(np.kron, map(_overlapping, term.margins), np.ones((1, 1), bool))


def _overlapping(margin: Marginal) -> Array:
    distance = np.abs(np.subtract.outer(np.arange(margin.size), np.arange(margin.size)))
    return (np.minimum(distance, margin.size - distance) if margin.cyclic else distance) <= margin.order


def _search(problem: _Problem, gam: StoredGam, noise: float) -> Array:
    """Sets of choices, the best first. A weak pull towards a half keeps every choice determined."""
    low, count = problem.low, len(problem.low)
    least, most = problem.edf(np.array([[False], [True]]))
    smooth = [term.smooth for term in gam.terms]
    shares = problem.shares[smooth]
    equations = np.vstack(
        [
            np.column_stack([problem.zeros * (1 / low - low), -problem.zeros @ low]) / noise,
            np.append(most - least, gam.edf - least.sum()) / _TOTAL_SLACK,
            np.column_stack([shares * (most - least), own_split(gam)[smooth] - shares @ least])
            / _SPLIT_SLACK,
            np.column_stack([2 * np.eye(count), np.ones(count)]),
        ]
    )
    return _binary_least_squares(equations[:, :-1], equations[:, -1])


def _binary_least_squares(matrix: Array, target: Array) -> Array:
    """After a QR factorisation the unknowns can be fixed one at a time, those with most effect first."""
    order = np.argsort(np.linalg.norm(matrix, axis=0))
    upper = triangle(np.column_stack([matrix[:, order], target]))[:-1]
    residuals, costs = -upper[None, :, -1], np.zeros(1)
    choices = np.zeros((1, len(order)), bool)
    for level in reversed(range(len(order))):
        misses = residuals[:, level] + np.array([[0], [upper[level, level]]])
        costs = (costs + misses**2).ravel()
        best = np.argsort(costs)[:_BEAM]
        chosen, parents = np.divmod(best, len(residuals))
        residuals = residuals[parents, :level] + chosen[:, None] * upper[:level, level]
        costs, choices = costs[best], choices[parents]
        choices[:, order[level]] = chosen
    return choices


def _determined(gam: StoredGam, problem: _Problem, by_direction: Array) -> bool:
    """Whether the data determine all that is unpenalised, but for the repeated constants.

    They do not where two terms hold the same straight line, whose split the file cannot give. The test also
    fails where directions with h near 0 and near ∞, which both have v near 0, were mixed up.
    """
    repeated = max(sum(term.holds_constant for term in gam.terms) - 1, 0)
    return bool(abs((1 - by_direction) @ problem.unpenalised - repeated) < 10 * _AGREEMENT)


def _shares(gam: StoredGam, whitener: Array, vectors: Array) -> Array:
    """A centred term has no share in its constant, which is one of its penalty's eigenvectors."""
    shares = np.array([(vectors[span] ** 2).sum(axis=0) for span in gam.spans])
    for share, term, span in zip(shares, gam.terms, gam.spans, strict=True):
        if gam.centred(term):
            constant = np.linalg.solve(whitener[span, span], np.ones(term.size))
            share -= (constant @ vectors[span]) ** 2 / (constant @ constant)
    return shares
