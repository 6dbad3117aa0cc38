"""The Tweedie distribution with predictors for log μ, for its power p between a and b, and for log φ.

That is the order in which mgcv fits them, although its help page puts φ second.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edf_audit.engine.likelihoods.density import Density, Information, slope
from edf_audit.engine.likelihoods.taylor import Taylor, exp, log, log_gamma, logistic, merged
from edf_audit.engine.likelihoods.tweedie import jump_counts
from edf_audit.model.frame import Array

_BIN = 200  # rows over which products of scores are averaged


class TweedieLocationScale(Density):
    support = "zero or more"
    safe_link = "log"

    def _power(self, eta: Sequence[Taylor]) -> Taylor:
        low, high = self.spec.setting("a"), self.spec.setting("b")
        return low + (high - low) * logistic(eta[1])

    def allows(self, y: Array) -> Array:
        return y >= 0

    def first_predictors(self, y: Array) -> Sequence[Array | float]:
        return np.log((y + y.mean()) / 2), 0.0, np.log(y.var() / y.mean() ** 1.5)

    def log_density(self, y: Array, eta: Sequence[Taylor]) -> Taylor:
        power = self._power(eta)
        jumps = exp((2 - power) * eta[0] - eta[2]) / (2 - power)  # how many are expected
        rate = exp((1 - power) * eta[0] - eta[2]) / (power - 1)  # of the gamma distribution of each
        some = y > 0
        series = _log_series(y[some], eta[2].at(some), power.at(some))
        return merged(some, series, Taylor({}, 0)) - jumps - y * rate

    def peak(self, y: Array, eta: Sequence[Taylor]) -> Array:
        return self.log_density(y, [0.0 * eta[0] + np.log(y + (y == 0)), *eta[1:]]).value * (y > 0)

    def expected_information(self, y: Array, eta: Sequence[Taylor]) -> Information:
        """The mean is orthogonal to φ and p, whose information has no closed form.

        Apart from the units of y, theirs depends on the squared coefficient of variation φμ^(p-2). So it is
        estimated by the mean products of their scores among rows in which that is alike.
        """
        power, scores = self._power(eta), self.log_density(y, eta).derivatives(1)
        log_variation = eta[2].value + (power.value - 2) * eta[0].value
        edges = np.quantile(log_variation, np.linspace(0, 1, len(y) // _BIN + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, log_variation), return_inverse=True)[1]
        units = eta[0].value * slope(power)
        scale, shape = scores[2,], scores[1,] - units * scores[2,]
        first, mixed, second = (
            (np.bincount(bins, product) / np.bincount(bins))[bins]
            for product in (scale * scale, scale * shape, shape * shape)
        )
        return {
            (0, 0): np.exp(-log_variation),
            (2, 2): first,
            (1, 2): mixed + units * first,
            (1, 1): second + units * (2 * mixed + units * first),
        }

    def expectation(self, eta: Sequence[Taylor]) -> Array:
        return np.exp(eta[0].value)


def _log_series(y: Array, log_scale: Taylor, power: Taylor) -> Taylor:
    """The log of the density's sum over the number of jumps (Dunn and Smyth 2005), for y above zero."""
    from scipy.special import gammaln

    log_y, alpha = np.log(y), (2 - power) / (power - 1)
    log_z = alpha * (log_y - log(power - 1)) - log(2 - power) - (1 + alpha) * log_scale
    peak = np.exp((2 - power.value) * log_y - log_scale.value) / (2 - power.value)
    jumps, stride = jump_counts(peak, power.value)
    terms = jumps.T * log_z - log_gamma(jumps.T * alpha) - gammaln(jumps.T + 1)
    top = terms.value.argmax(axis=0)[None]
    largest = terms.map(lambda term: np.take_along_axis(term, top, axis=0)[0])
    return largest + log(exp(terms - largest).map(lambda term: term.sum(axis=0))) + (np.log(stride) - log_y)
