"""From the repaired model to the one that its library is given, and the code for that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from edf_audit.auditing.refit import Audited
from edf_audit.fitting import Fit, Model
from edf_audit.fitting.error_structure import correlation_groups
from edf_audit.model.changes import PrecisionWeights, Transformation
from edf_audit.model.frame import Frame
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ModelSpec
from edf_audit.repairing.remedies.remedy import Remedy, changed, held
from edf_audit.repairing.remedies.size import outgrown, with_enough_k
from edf_audit.repairing.revised import key, revised_model
from edf_audit.repairing.smoothing import prediction_gain, with_edf
from edf_audit.sources.revising import Reviser

DEPENDENCE = ("autocorrelation", "clustering", "spatial_correlation")
_NOT_EXCHANGEABLE = (*DEPENDENCE, "repeated_rows")  # so that leaving out single rows says nothing
_OPTIONAL = (PrecisionWeights, Transformation)  # where k is not too small
_QUICK_SERIES = 250  # rows, for which gamm takes a few seconds
_CLEAR_GAIN = 2.0  # standard errors


@dataclass(frozen=True, eq=False)
class Fitted:
    revision: Revision
    remedies: tuple[Remedy, ...]  # that it has
    frame: Frame
    fit: Fit


@dataclass(frozen=True, eq=False)
class Writer:
    loaded: LoadedModel
    own: ModelSpec
    first: Audited
    reviser: Reviser

    @property
    def as_fitted(self) -> Fitted:
        return Fitted(Revision(self.own), (), self.first.model.frame, self.first.fitted)

    def replayed(self, remedies: Sequence[Remedy]) -> Revision:
        start = with_enough_k(Revision(self.own), self.first)
        return reduce(lambda revision, remedy: remedy.apply(revision), remedies, start)

    def model(self, revision: Revision) -> Model:
        return Model(revision.spec, revised_model(self.loaded, revision).frame or {}, self.first.fitted)

    def nearest(self, best: Fitted) -> Fitted:
        """That the library can fit: without some of the remedies, but as smooth as with them."""
        usable = tuple(remedy for remedy in best.remedies if self.reviser.expresses(remedy.step.change))
        if usable == best.remedies:
            return best
        ideal = {(key(smooth), smooth.variables): j for j, smooth in enumerate(best.fit.spec.smooths)}
        revision = self.replayed(usable)
        smooths = revision.spec.smooths
        matched = {i: j for i, s in enumerate(smooths) if (j := ideal.get((key(s), s.variables))) is not None}
        sizes = [best.fit.sizes[matched[i]] if i in matched else s.k for i, s in enumerate(smooths)]
        revision = replace(revision, spec=revision.spec.with_sizes(sizes))
        model = self.model(revision)
        wanted = {i: best.fit.edf[j] for i, j in matched.items() if not smooths[i].unpenalised}
        return Fitted(revision, usable, model.frame, with_edf(model, wanted))

    def predicting_no_worse(self, written: Fitted, remedies: Sequence[Remedy]) -> Fitted:
        """For a library that is given its λ: the user's tuned model goes only for a clear gain in prediction.

        A λ for each smooth is a noisier estimate than the one λ of a grid search, and weights trade error
        where the variance is high for error where it is low. Neither need predict better.
        """
        first = self.first
        dependent = any(c.name in _NOT_EXCHANGEABLE and c.status == "found" for c in first.audit.checks)
        if dependent and not remedies and not outgrown(first):
            return self.as_fitted  # a λ chosen afresh would follow the dependence too
        needed = any(not isinstance(remedy.step.change, _OPTIONAL) for remedy in written.remedies)
        tuned = first.audit.summary.tuned
        if (
            dependent
            or needed
            or outgrown(first)
            or tuned is False
            or (written.remedies and not self.reviser.for_prediction)
        ):
            return written
        gain = prediction_gain(written.fit, written.frame, first.fitted, first.model.frame)
        return written if gain > _CLEAR_GAIN else self.as_fitted

    def code(self, written: Fitted) -> str:
        return self.reviser.code(self.with_estimates(written), written.fit.sp)

    def with_estimates(self, written: Fitted) -> Revision:
        """gamm starts from our estimates, and a library that cannot estimate a family's θ is given it."""
        family, errors, fit = written.revision.spec.family, written.revision.spec.errors, written.fit
        if not self.loaded.library.selects_lambda and fit.family.estimates_theta:
            family = replace(family, theta=float(fit.family.theta))
        new_correlation = errors.correlation != self.own.errors.correlation
        errors = errors if errors == self.own.errors else fit.spec.errors
        own = {key(smooth): smooth.k for smooth in self.own.smooths}
        raised = any(smooth.k > own.get(key(smooth), smooth.k) for smooth in fit.spec.smooths)
        correlation = errors.correlation if new_correlation else None
        if correlation and (raised or errors.variance or _slow_to_estimate(fit.spec, written.frame)):
            # From its own start for λ and the variance, lme can take a whole rough curve for correlation.
            errors = held(errors, correlation)
        return changed(written.revision, family=family, errors=errors)


def _slow_to_estimate(spec: ModelSpec, frame: Frame) -> bool:
    """But for AR(1), nlme factorises each series' covariance at every step of its search."""
    assert spec.errors.correlation is not None
    lengths = np.bincount(correlation_groups(spec, frame)).astype(float)
    return spec.errors.correlation.kind in ("ARMA", "Exp") and (lengths**3).sum() > _QUICK_SERIES**3
