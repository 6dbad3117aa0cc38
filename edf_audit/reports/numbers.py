"""How numbers and lists are written for people. All rounding happens here."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeGuard

from edf_audit.model.spec import Size

MISSING = "-"
Z_95 = 1.959964


def known(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def fixed(value: float | None, places: int = 2) -> str:
    return f"{value:z.{places}f}" if known(value) else MISSING


def signed(value: float | None, places: int = 1) -> str:
    return f"{value:+z.{places}f}" if known(value) else MISSING


def significant(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e10 else f"{value:z.{6 if 1e3 <= abs(value) < 1e4 else 4}g}"


def gain(value: float) -> str:
    return fixed(value, 0 if abs(value) >= 10 else 1)


def percent(share: float) -> str:
    """A small share keeps one significant digit, so that it does not read as none."""
    return f"{100 * share:.1g}%" if 1e-5 < share < 0.0095 else f"{share:.0%}" if known(share) else MISSING


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", ":")) else f"{text}."


def difference(value: float, se: float) -> str:
    return f"{value:+z.3g} ({se:.2g})"


def size(k: Size | None) -> str:
    return "x".join(map(str, k)) if k else MISSING


def p_value(log_p: float | None) -> str:
    if log_p is None or math.isnan(log_p):
        return MISSING
    p = math.exp(log_p)
    if p < 2e-16:
        return "<2e-16"
    return f"{p:.0e}" if p < 1e-4 else f"{p:#.{3 if 0.045 < p < 0.055 else 2}g}"


def resampled_p(p: float | None) -> str:
    """A few hundred permutations cannot resolve anything smaller."""
    return "<0.005" if p is not None and p < 0.005 else fixed(p, 3)


def estimate(value: float, se: float) -> str:
    """To the second significant digit of its 95% margin: further digits are noise."""
    if not (known(se) and 1e-7 < se < 1e7 and abs(value) < 1e8 * se):
        return f"{value:z.3g}"
    return fixed(value, max(0, 1 - math.floor(math.log10(Z_95 * se))))


def interval(value: float | None, se: float | None) -> str:
    if not (known(value) and known(se)):
        return MISSING
    return f"{estimate(value, se)} ({estimate(value - Z_95 * se, se)}, {estimate(value + Z_95 * se, se)})"


def listing(items: Sequence[str], most: int | None = None, conjunction: str = "and") -> str:
    """``a, b and c``, cut short after ``most`` items."""
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
