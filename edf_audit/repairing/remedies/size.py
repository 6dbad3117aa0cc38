"""The basis dimension, and the smoothing parameters that go with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import prod

from edf_audit.auditing.refit import Audited
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec, SmoothSpec
from edf_audit.repairing.remedies.remedy import changed


def with_enough_k(revision: Revision, audited: Audited) -> Revision:
    """The k that an audit recommends, with every λ estimated but those that the search would miss."""
    smooths = (
        replace(smooth, sp=term.refit.held_sp) if term.refit and term.refit.held_sp else smooth
        for smooth, term in zip(audited.resized.fit.spec.smooths, audited.audit.terms, strict=True)
    )
    return changed(revision, smooths=tuple(smooths))


def outgrown(audited: Audited) -> set[int]:
    """The calls whose k or λ an audit has rejected."""
    pairs = zip(audited.fitted.spec.smooths, audited.audit.terms, strict=True)
    return {s.call for s, term in pairs if term.verdict == "too_small" or term.reason_code == "poor_optimum"}


def too_small_k(audited: Audited) -> dict[int, int]:
    pairs = zip(audited.fitted.spec.smooths, audited.audit.terms, strict=True)
    return {smooth.call: prod(smooth.k) for smooth, term in pairs if term.verdict == "too_small"}


def without_understated(revision: Revision, audited: Audited) -> Revision:
    """An edf that rose under a faulty model is no reason to give the mended one a larger k."""
    pairs = zip(audited.fitted.spec.smooths, audited.audit.terms, strict=True)
    spare = (s for s, term in pairs if term.verdict == "understated" and s.call not in outgrown(audited))
    return reduce(at_own_size, spare, revision)


def no_larger_than_needed(revision: Revision, own: ModelSpec, edf: Sequence[float]) -> Revision:
    """A remedy can take over most of what a curve's k was raised for. That k is then halved, again and again.

    It stays at least one doubling above the ``own``, and above 2 edf + 5.
    """
    smooths, least = revision.spec.smooths, {s.call: 2 * s.k[0] for s in own.smooths if len(s.k) == 1}
    for smooth, each in zip(smooths, edf, strict=True):
        while smooth.call in least and least[smooth.call] < 2 * each + 5:
            least[smooth.call] *= 2

    def trimmed(smooth: SmoothSpec) -> SmoothSpec:
        k, single = least.get(smooth.call, smooth.k[0]), len(smooth.variables) == 1 and not smooth.link
        return replace(smooth, k=(k,)) if single and 2 * k <= smooth.k[0] and not smooth.sp else smooth

    return changed(revision, smooths=tuple(map(trimmed, smooths)))


def at_own_size(revision: Revision, own: SmoothSpec) -> Revision:
    """With a smooth back at the k that it had, for a remedy that takes the place of a larger one."""
    smooths = (replace(s, k=own.k, sp=()) if s.call == own.call else s for s in revision.spec.smooths)
    return changed(revision, smooths=tuple(smooths))
