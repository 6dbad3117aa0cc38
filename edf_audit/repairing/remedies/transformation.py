"""A transformed covariate, where most rows crowd into a small part of its range and the basis does not."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edf_audit.bases.registry import is_cyclic
from edf_audit.formula.derived import derive
from edf_audit.model.changes import Transformation
from edf_audit.model.frame import Array, Factor, numeric
from edf_audit.model.repair import Step
from edf_audit.model.results import FarValue, Refit
from edf_audit.model.revision import Derived, Revision
from edf_audit.model.spec import MarginSpec, SmoothSpec
from edf_audit.repairing.remedies.remedy import Case, Remedy, changed, rounded
from edf_audit.repairing.remedies.size import at_own_size

_CROWDED = 0.15  # the middle half of the rows spans less of the range; for normal values it is about 0.2
_SPREADING = 1.5  # how much wider the transformation has to make that


def remedies(refit: Refit, smooth: SmoothSpec, case: Case) -> list[Remedy]:
    if not any(
        other.call == smooth.call and other.variables == smooth.variables for other in case.spec.smooths
    ):
        return []
    made = {column.name for column in case.revision.derived}
    names = [name for margin in smooth.margins if (name := _covariate(margin, case)) and name not in made]
    # A point constraint is on the old scale, and linked smooths pool their covariates.
    names = [n for n in names if not any(n in s.variables and (s.point or s.link) for s in case.spec.smooths)]
    columns = [column for name in names for column in _candidates(name, refit, case)]
    # The curve may need a larger k on the new scale too, though not as large.
    now = next(other.k for other in case.spec.smooths if other.call == smooth.call)
    if isinstance(refit.obstruction, FarValue):  # which no k helped
        now = refit.checked_to
    doubled = replace(smooth, k=tuple(min(2 * own, k) for own, k in zip(smooth.k, now, strict=True)))
    return [_remedy(column, each, case) for each in dict.fromkeys((smooth, doubled)) for column in columns]


def _covariate(margin: MarginSpec, case: Case) -> str | None:
    names = [name for name in margin.variables if not isinstance(case.columns[name], Factor)]
    if len(names) != 1 or margin.basis == "re" or is_cyclic(margin):
        return None
    return names[0] if numeric(case.columns, names[0]).ndim == 1 else None


def _candidates(name: str, refit: Refit, case: Case) -> list[Derived]:
    x, far = numeric(case.columns, name), refit.obstruction
    offers = []
    if x.min() > 0:
        offers.append(case.derived(f"log_{name}", "log", (name,)))
    elif x.min() == 0:
        shift = 1.0 if (x == x.round()).all() else rounded(float(np.quantile(x[x > 0], 0.1)), 1)
        offers.append(case.derived(f"log_{name}", "log", (name,), shift))
    elif typical := rounded(float(np.median(np.abs(x))), 1):
        offers.append(case.derived(f"asinh_{name}", "asinh", (name,), typical))
    if isinstance(far, FarValue) and far.variable == name and _isolated(x, far):
        high = far.value > far.bulk[1]
        limit = rounded(far.bulk[high], 4)
        offers.append(case.derived(f"{name}_capped", "at_most" if high else "at_least", (name,), limit))
    crowding = _middle_share(x)
    spread = (_middle_share(np.asarray(derive(column, case.columns))) for column in offers)
    return [c for c, share in zip(offers, spread, strict=True) if _SPREADING * crowding < share] * (
        crowding < _CROWDED
    )


def _isolated(x: Array, far: FarValue) -> bool:
    """Whether a wide gap sets the far values apart, as it does codes and slips, and not a long tail."""
    low, high = far.bulk
    beyond = np.maximum(x - high, low - x)
    return bool(beyond[beyond > 0].min(initial=np.inf) > high - low)


def _middle_share(x: Array) -> float:
    low, high = np.quantile(x, [0.25, 0.75])
    return float((high - low) / np.ptp(x))


def _remedy(column: Derived, own: SmoothSpec, case: Case) -> Remedy:
    """Every smooth of the covariate gets the new one, so that terms which belong together still do."""
    (name,), x = column.of, np.asarray(derive(column, case.columns))

    def moved(smooth: SmoothSpec) -> SmoothSpec:
        margins = tuple(
            case.reviser.moved(margin, name, column.name, x, k)
            if _covariate(margin, case) == name
            else margin
            for margin, k in zip(smooth.margins, smooth.k, strict=True)
        )
        if margins == smooth.margins:
            return smooth
        new = replace(smooth, margins=margins, sp=())
        old, named = (f"({','.join(each.variables)})" for each in (smooth, new))
        return replace(new, label=smooth.label.replace(old, named, 1))

    def apply(revision: Revision) -> Revision:
        revision = at_own_size(revision, own)
        return changed(revision, column, smooths=tuple(map(moved, revision.spec.smooths)))

    return Remedy(
        Step(Transformation(column), smooths=(own.label,)), apply, instead_of_k=True, or_predicts=True
    )
