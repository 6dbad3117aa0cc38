"""Smooths that mgcv's id links: they share their smoothing parameters and, as a rule, their basis."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from edf_audit.model.frame import Column, Factor, Frame, values
from edf_audit.model.spec import Size, SmoothSpec


def link_key(smooth: SmoothSpec, size: Size, smooths: Sequence[SmoothSpec]) -> Hashable | None:
    """λ's units change with k, so a smooth that is tried at another k than its fellows gets its own λ."""
    if smooth.link is None:
        return None
    alike = all(other.k == smooth.k for other in smooths if other.link == smooth.link)
    return smooth.link, size if alike else None


def pooled_variables(smooth: SmoothSpec, smooths: Sequence[SmoothSpec]) -> tuple[tuple[str, ...], ...]:
    """The variables of each smooth that shares this one's basis, its own included, without repeats."""
    sharing = smooths if smooth.link and smooth.link.pooled else [smooth]
    variables = (other.variables for other in sharing if other.link == smooth.link)
    return tuple(dict.fromkeys(names for names in variables if len(names) == len(smooth.variables)))


def pooled(names: tuple[str, ...], sources: Sequence[tuple[str, ...]], frame: Frame) -> Frame:
    """Under each name, the values of all the sources' variables in that place. A factor keeps its own."""
    columns: dict[str, Column] = {}
    for name, others in zip(names, zip(*sources, strict=True), strict=True):
        if isinstance(column := frame[name], Factor):
            columns[name] = replace(column, codes=np.tile(column.codes, len(others)))
        else:
            columns[name] = np.concatenate([values(frame[other]).ravel() for other in others])
    return columns
