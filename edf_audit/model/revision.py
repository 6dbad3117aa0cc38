"""A model that differs from the user's: what a source is asked to write as code."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from edf_audit.model.spec import ModelSpec


@dataclass(frozen=True)
class Derived:
    """A column that is computed from others. Its name is one that the table does not have."""

    name: str
    function: Literal[
        "same",  # x under another name, so that mgcv does not constrain its smooth against one of x
        "log",  # log(x + constant)
        "asinh",  # asinh(x / constant)
        "at_most",  # the lesser of x and constant
        "at_least",
        "equals",  # 1 where x is the constant, and otherwise 0
        "modulo",  # x modulo constant: the phase of a cycle
        "rescaled",  # from 0 at the first of two ``points`` to 1 at the second
        "interpolated",  # straight lines between ``points``, and level beyond them
        "elapsed",  # a time: the sum of its parts, each divided by its one of the ``units``
        "factor",  # one level for each combination of the values of ``of``
        "mean",  # of x, the first of ``of``, in each combination of the others
        "first",  # 1 in the first row of each combination, after sorting: bam's AR.start
    ]
    of: tuple[str, ...]
    constant: float = 0.0
    points: tuple[tuple[float, float], ...] = ()  # (x, value), in order of x
    units: tuple[float, ...] = ()


@dataclass(frozen=True)
class Revision:
    """The user's smooths keep their ``call``; an added one has a higher ``call`` than any of them."""

    spec: ModelSpec
    derived: tuple[Derived, ...] = ()
    order: tuple[str, ...] = ()  # the columns to sort the rows by; empty keeps their order
