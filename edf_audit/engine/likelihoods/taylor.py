"""Truncated Taylor polynomials, for forward automatic differentiation (Griewank and Walther 2008).

A log density that is written with them yields its exact derivatives in the linear predictors, for all rows
at once. Laplace's approximation needs three, which for four predictors would be 34 formulas by hand.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from math import factorial, prod
from typing import Any, TypeAlias

import numpy as np

from edf_audit.model.frame import Array

Monomial: TypeAlias = tuple[int, ...]  # its variables in order, each as often as its power
Operand: TypeAlias = "Taylor | Array | float"


class Taylor:
    """The coefficients of the monomials up to degree ``order``. One that is absent is zero."""

    __array_ufunc__ = None  # so that an array leaves ``array * taylor`` to this class

    def __init__(self, terms: dict[Monomial, Any], order: int) -> None:
        self.terms, self.order = terms, order

    @staticmethod
    def variable(value: Array, index: int, order: int) -> Taylor:
        return Taylor({(): value, (index,): 1.0} if order else {(): value}, order)

    @property
    def value(self) -> Array:
        return np.asarray(self.terms[()])

    def derivatives(self, degree: int) -> dict[Monomial, Array]:
        """Those of one degree that are not zero everywhere."""
        return {
            key: term if degree == len(set(key)) else term * prod(map(factorial, Counter(key).values()))
            for key, term in self.terms.items()
            if len(key) == degree
        }

    def map(self, linear: Callable[[Any], Array]) -> Taylor:
        return Taylor({key: linear(term) for key, term in self.terms.items()}, self.order)

    def at(self, mask: Array) -> Taylor:
        rows = np.flatnonzero(mask)
        return self.map(lambda term: term[rows] if np.ndim(term) else term)

    def compose(self, derivatives: Iterable[Array]) -> Taylor:
        """f of this, from f and its derivatives at the value. No more of those are drawn than are needed."""
        each = iter(derivatives)
        result = Taylor({(): next(each)}, self.order)
        power = change = Taylor({key: term for key, term in self.terms.items() if key}, self.order)
        for degree in range(1, self.order + 1):
            power = power * change if degree > 1 else change
            result = result + power * (next(each) / factorial(degree) if degree > 1 else next(each))
        return result

    def __add__(self, other: Operand) -> Taylor:
        terms = dict(self.terms)
        for key, term in other.terms.items() if isinstance(other, Taylor) else [((), other)]:
            terms[key] = terms[key] + term if key in terms else term
        return Taylor(terms, self.order)

    def __mul__(self, other: Operand) -> Taylor:
        if not isinstance(other, Taylor):
            return self.map(lambda term: term * other)
        terms: dict[Monomial, Any] = {}
        for left, first in self.terms.items():
            for right, second in other.terms.items():
                if len(left) + len(right) <= self.order:
                    key, product = tuple(sorted(left + right)), first * second
                    terms[key] = terms[key] + product if key in terms else product
        return Taylor(terms, self.order)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Taylor:
        return self * -1.0

    def __sub__(self, other: Operand) -> Taylor:
        return self + -other

    def __rsub__(self, other: Array | float) -> Taylor:
        return -self + other

    def __truediv__(self, other: Operand) -> Taylor:
        return self * other**-1.0

    def __pow__(self, exponent: float) -> Taylor:
        return self.compose(_falling(self.value**exponent, exponent, self.value))


def _falling(first: Array, exponent: float, x: Array) -> Iterator[Array]:
    """A multiple of a power of x, and its derivatives."""
    for degree in count():
        yield first
        first = first * (exponent - degree) / x


def exp(x: Taylor) -> Taylor:
    return x.compose([np.exp(x.value)] * 4)


def log(x: Taylor) -> Taylor:
    return x.compose(_log_derivatives(np.log(x.value), x.value))


def log1p(x: Taylor) -> Taylor:
    return x.compose(_log_derivatives(np.log1p(x.value), 1 + x.value))


def _log_derivatives(logarithm: Array, x: Array) -> Iterator[Array]:
    yield logarithm
    yield from _falling(1 / x, -1, x)


def softplus(x: Taylor) -> Taylor:
    """log(1 + eˣ), without overflow."""

    def derivatives() -> Iterator[Array]:
        small = np.exp(-np.abs(x.value))
        yield np.maximum(x.value, 0) + np.log1p(small)
        yield (p := np.where(x.value > 0, 1.0, small) / (1 + small))
        yield (spread := small / (1 + small) ** 2)
        yield spread * (1 - 2 * p)

    return x.compose(derivatives())


def logistic(x: Taylor) -> Taylor:
    return exp(-softplus(-x))


def log_gamma(x: Taylor) -> Taylor:
    """Polygamma functions are dear, and a shape is often the same in every row."""
    from scipy.special import digamma, gammaln, zeta

    distinct, index = np.unique(x.value, return_inverse=True)
    functions = (gammaln, digamma, lambda at: zeta(2, at), lambda at: -2 * zeta(3, at))
    return x.compose(function(distinct)[index].reshape(x.value.shape) for function in functions)


def merged(mask: Array, inside: Taylor, outside: Taylor) -> Taylor:
    """From the values at the rows of a mask and those at the others."""
    terms = {key: np.empty(len(mask)) for key in inside.terms | outside.terms}
    for part, rows in ((inside, np.flatnonzero(mask)), (outside, np.flatnonzero(~mask))):
        for key, term in terms.items():
            term[rows] = part.terms.get(key, 0.0)
    return Taylor(terms, inside.order)
