"""What a fitted pyGAM model keeps: its terms, coefficients and statistics, but no data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

from edf_audit.model.frame import Array
from edf_audit.model.spec import FamilySpec
from edf_audit.sources.containers.limits import MAX_COEFFICIENTS, check_limit
from edf_audit.sources.containers.pickle.objects import (
    attributes,
    class_name,
    floats,
    mapping,
    number,
    sequence,
    text,
    whole_number,
)
from edf_audit.sources.pygam.terms import Marginal, PygamTerm, read_term

FAMILIES = {
    "normal": "gaussian",
    "binomial": "binomial",
    "poisson": "poisson",
    "gamma": "Gamma",
    "inv_gauss": "inverse.gaussian",
}
LINKS = {
    "identity": "identity",
    "log": "log",
    "logit": "logit",
    "inverse": "inverse",
    "inv_squared": "1/mu^2",
}

_GCV_GAMMA = 1.4  # pyGAM's inflation of the edf


@dataclass(frozen=True)
class Settings:
    """The constructor's arguments other than the terms, under pyGAM's names."""

    model_class: str
    distribution: str
    link: str
    fit_intercept: bool
    max_iter: int
    tol: float
    scale: float | None  # the user's, if the distribution would otherwise estimate it
    levels: int  # trials in each row of a binomial model
    expectile: float | None


@dataclass(frozen=True, eq=False)
class StoredGam:
    settings: Settings
    terms: tuple[PygamTerm, ...]
    coefficients: Array
    rows: int
    features: int
    edf: float
    edf_by_coefficient: Array  # pyGAM's own split, which depends on the order of the terms
    covariance: Array
    scale: float  # a variance up to pyGAM 0.11, and a standard deviation from 0.12
    scaled_deviance: float
    gcv: float | None  # None if the scale is known
    ubre: float
    converged: bool
    constraint_lam: float
    constraint_ridge: float

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Each term's coefficients."""
        ends = accumulate((term.size for term in self.terms), initial=0)
        return tuple(slice(start, end) for start, end in pairwise(ends))

    @property
    def family(self) -> FamilySpec | None:
        """None if the distribution or the link is the author's own code."""
        name, link = FAMILIES.get(self.settings.distribution), LINKS.get(self.settings.link)
        usual_trials = self.settings.levels == 1 or link == "logit"
        return FamilySpec(name, link) if name and link and usual_trials else None

    @property
    def wide(self) -> bool:
        """With more coefficients than rows, pyGAM drops directions, and its fit is not the penalised one."""
        return len(self.coefficients) > self.rows

    @property
    def margins(self) -> list[Marginal]:
        return [margin for term in self.terms for margin in term.margins]

    @property
    def used_features(self) -> set[int]:
        """As pyGAM has them: a negative one counts from the last column."""
        return {margin.feature for margin in self.margins} | {by for term in self.terms for by in term.by}

    @property
    def constrained(self) -> bool:
        return any(margin.constraints for margin in self.margins)

    @cached_property
    def shares_constant(self) -> bool:
        """Whether a constant is held twice over, so that the smooths that hold one count as centred."""
        return sum(term.holds_constant for term in self.terms) > 1

    @property
    def has_intercept(self) -> bool:
        return any(term.kind == "intercept" for term in self.terms)

    @property
    def implied_intercept(self) -> bool:
        return self.shares_constant and not self.has_intercept

    @property
    def unrefittable(self) -> str | None:
        """Why the engine would not be fitting the same model."""
        if self.settings.expectile is not None:
            return "an expectile model has no likelihood to select λ by"
        if self.constrained:
            return "λ cannot be selected under shape constraints"
        if term := next((term for term in self.terms if term.unsupported), None):
            return f"{term.label} has {term.unsupported}"
        return None

    def centred(self, term: PygamTerm) -> bool:
        return term.kind != "intercept" and term.holds_constant and self.shares_constant

    @property
    def dispersions(self) -> list[float]:
        """The readings of ``scale`` as a variance, likeliest first. The file does not name its version."""
        return sorted({self.scale, self.scale**2}, key=self._distance_from_evidence)

    def _distance_from_evidence(self, dispersion: float) -> float:
        """An estimated scale is near the mean deviance. A given one is what the deviance was divided by."""
        if self.gcv is None:
            return abs(self.deviance - dispersion * self.scaled_deviance)
        return abs(self.deviance - dispersion * (self.rows - self.edf))

    @property
    def deviance(self) -> float:
        """Unscaled. It is taken from GCV or UBRE, which mean the same in every version.

        pyGAM's UBRE is (deviance + 2 γ edf scale) / n + 2 scale.
        """
        if self.gcv is not None:
            return self.gcv * (self.rows - _GCV_GAMMA * self.edf) ** 2 / self.rows
        if self.scale == 1:
            return self.scaled_deviance
        return (self.ubre - 2 * self.scale) * self.rows - 2 * _GCV_GAMMA * self.edf * self.scale


def read_gam(model: object) -> StoredGam:
    fields = attributes(model)
    statistics = mapping(fields["statistics_"])
    coefficients = floats(fields["coef_"]).ravel()
    size = len(coefficients)
    check_limit(size, MAX_COEFFICIENTS, "coefficients")
    gam = StoredGam(
        settings=_settings(class_name(model), fields),
        terms=tuple(read_term(term) for term in sequence(attributes(fields["terms"])["_terms"], size)),
        coefficients=coefficients,
        rows=whole_number(statistics["n_samples"]),
        features=whole_number(statistics["m_features"]),
        edf=number(statistics["edof"]),
        edf_by_coefficient=floats(statistics["edof_per_coef"]).ravel(),
        covariance=floats(statistics["cov"], (size, size)),
        scale=number(statistics["scale"]),
        scaled_deviance=number(statistics["deviance"]),
        gcv=None if statistics["GCV"] is None else number(statistics["GCV"]),
        ubre=0.0 if statistics["UBRE"] is None else number(statistics["UBRE"]),
        converged=_converged(fields),
        constraint_lam=number(fields["_constraint_lam"]),
        constraint_ridge=number(fields["_constraint_l2"]),
    )
    _check_consistent(gam)
    return gam


def _settings(model_class: str, fields: Mapping[str, Any]) -> Settings:
    distribution = attributes(fields["distribution"])
    name = text(distribution["_name"])
    own_scale = distribution["_known_scale"] is True and name not in ("binomial", "poisson")
    return Settings(
        model_class=model_class,
        distribution=name,
        link=text(attributes(fields["link"])["_name"]),
        fit_intercept=fields["fit_intercept"] is True,
        max_iter=whole_number(fields["max_iter"]),
        tol=number(fields["tol"]),
        scale=number(distribution["scale"]) if own_scale else None,
        levels=whole_number(distribution.get("levels", 1)),
        expectile=number(fields["expectile"]) if "expectile" in fields else None,
    )


def _converged(fields: Mapping[str, Any]) -> bool:
    """The log holds each iteration's change in the coefficients, unless the user turned it off."""
    changes = mapping(fields.get("logs_", {})).get("diffs")
    return not changes or number(changes[-1]) < number(fields["tol"])


def _check_consistent(gam: StoredGam) -> None:
    check_limit(gam.features, MAX_COEFFICIENTS, "feature columns")
    if sum(term.size for term in gam.terms) != len(gam.coefficients):
        raise ValueError("its terms do not match its coefficients, as if they were changed after the fit")
    if not all(-gam.features <= feature < gam.features for feature in gam.used_features):
        raise ValueError("a term uses a feature that the data did not have")
    if min(gam.rows, gam.settings.levels) < 1 or min(gam.scale, gam.constraint_lam, gam.constraint_ridge) < 0:
        raise ValueError("its statistics are impossible")
    if not 0 <= gam.edf <= len(gam.coefficients) + 1:
        raise ValueError("its edf is impossible")
