"""A family that allows more dispersion, or heavier tails. The link stays, and so each effect's meaning."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from edf_audit.engine.likelihoods.density import robust_spread
from edf_audit.fitting.mixed import MixedFit
from edf_audit.model.changes import FreeScale, NewFamily
from edf_audit.model.checks import CheckName, Outliers, Overdispersion
from edf_audit.model.repair import Step
from edf_audit.model.revision import Revision
from edf_audit.model.spec import FamilySpec
from edf_audit.repairing.remedies.groups import in_gam
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, piled_at_a_bound

_MOST_WORK = 2e9  # rows times columns squared, for scat
_NEEDS_LIKELIHOOD = ("nb", "tw", "scat", "gaulss")  # mgcv chooses their λ only by REML or ML


def for_overdispersion(_: Overdispersion, case: Case) -> list[Remedy]:
    spec = case.spec
    if spec.scale > 0:
        return [Remedy(Step(FreeScale(), "overdispersion"), partial(changed, scale=0.0))]
    y, function = case.fit.observed.y, spec.errors.function
    # gamm would leave nb's θ at 1, and lme4 has no family that estimates a dispersion.
    counts = ["nb"] * (function != "gamm" and bool((y == y.round()).all())) + ["quasipoisson"]
    names = {"binomial": ["quasibinomial"], "poisson": counts, "nb": counts}.get(spec.family.name, [])
    offers = [replace(switch(name, "overdispersion", case), last_resort=name != "nb") for name in names]
    if function != "gamm4":
        return offers
    return [each for remedy in offers for each in in_gam(remedy, case)] or list(map(_in_gamm, offers[-1:]))


def _in_gamm(remedy: Remedy) -> Remedy:
    """Which takes random slopes, and a quasi family."""

    def apply(revision: Revision) -> Revision:
        return remedy.apply(changed(revision, errors=replace(revision.spec.errors, fitted_by=None)))

    return replace(remedy, apply=apply)


def for_outliers(found: Outliers, case: Case) -> list[Remedy]:
    """High values of a positive response may be no more than its skewness."""
    if isinstance(case.fit, MixedFit) and case.spec.errors.rho:  # errors that wander far need no heavy tails
        innovations = case.fit.normalised_residuals
        if np.abs(innovations).max() < found.cut * robust_spread(innovations):
            return []
    positive = case.fit.observed.y.min() > 0 and not case.spec.errors.correlated
    affordable = case.fit.observed.n * sum(case.widths(random=False)) ** 2 <= _MOST_WORK
    unweighted = np.ptp(case.fit.observed.weights) == 0  # scat's weights count rows, and are no precisions
    continuous = not piled_at_a_bound(case.fit.observed.y)
    names = {
        "gaussian": ["scat"] * bool(affordable and unweighted and continuous) + ["Gamma"] * bool(positive),
        "poisson": ["nb"],
    }.get(case.spec.family.name, [])
    return [remedy for name in names for remedy in in_gam(switch(name, "outliers", case), case)]


def switch(name: str, fault: CheckName, case: Case) -> Remedy:
    family = FamilySpec(name, case.spec.family.link)
    return Remedy(Step(NewFamily(family), fault), partial(with_family, family=family))


def with_family(revision: Revision, family: FamilySpec) -> Revision:
    method = revision.spec.method
    if method == "GCV" and family.name in _NEEDS_LIKELIHOOD:
        method = "REML"
    return changed(revision, family=family, method=method, scale=0.0)
