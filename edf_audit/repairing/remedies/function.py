"""bam in place of gam, where the repair has made the model too wide for that."""

from __future__ import annotations

from edf_audit.fitting import Fit
from edf_audit.formula.code import STATS_FAMILIES
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.revision import Revision
from edf_audit.model.spec import ErrorSpec
from edf_audit.repairing.remedies.remedy import SLOW, changed, work

_OF_BAM = (*STATS_FAMILIES, "nb", "ocat", "scat", "tw")


def fast_enough(loaded: LoadedModel, own: Fit, revision: Revision, fit: Fit) -> Revision:
    """``fit`` is that of the ``revision``, and ``own`` the user's."""
    by_gam = loaded.library.selects_lambda and fit.spec.errors == ErrorSpec()
    slow = work(fit) > max(SLOW, 4 * work(own))
    return (
        changed(revision, method="fREML") if by_gam and slow and fit.spec.family.name in _OF_BAM else revision
    )
