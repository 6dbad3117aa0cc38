"""Every family, by mgcv's name for it."""

from __future__ import annotations

import numpy as np

from edf_audit.engine.likelihoods.beta import Beta
from edf_audit.engine.likelihoods.cnorm import CensoredNormal
from edf_audit.engine.likelihoods.density import Density
from edf_audit.engine.likelihoods.exponential import Binomial, Family, Gamma, InverseGaussian, Poisson
from edf_audit.engine.likelihoods.gammals import GammaLocationScale
from edf_audit.engine.likelihoods.gaulss import NormalLocationScale
from edf_audit.engine.likelihoods.gevlss import ExtremeValue
from edf_audit.engine.likelihoods.hurdle import Hurdle, TiedHurdle
from edf_audit.engine.likelihoods.links import LINKS
from edf_audit.engine.likelihoods.multinom import Multinomial
from edf_audit.engine.likelihoods.negative_binomial import NegativeBinomial
from edf_audit.engine.likelihoods.ocat import OrderedCategories
from edf_audit.engine.likelihoods.scat import ScaledT
from edf_audit.engine.likelihoods.shash import SinhArcsinh
from edf_audit.engine.likelihoods.tweedie import Tweedie
from edf_audit.engine.likelihoods.twlss import TweedieLocationScale
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Array
from edf_audit.model.spec import FamilySpec

__all__ = ["Binomial", "Family", "Poisson", "ProportionalHazards", "family_for"]


class ProportionalHazards(Family):
    """Its likelihood is not a sum over rows, so all of that is in ``CoxResponse``."""

    unit_scale = True

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)


_BY_NAME: dict[str, type[Family]] = {
    "gaussian": Family,
    "poisson": Poisson,
    "quasipoisson": Poisson,
    "binomial": Binomial,
    "quasibinomial": Binomial,
    "Gamma": Gamma,
    "inverse.gaussian": InverseGaussian,
    "nb": NegativeBinomial,
    "tw": Tweedie,
    "betar": Beta,
    "scat": ScaledT,
    "ocat": OrderedCategories,
    "ziP": TiedHurdle,
    "cnorm": CensoredNormal,
    "cox.ph": ProportionalHazards,
    "gaulss": NormalLocationScale,
    "gammals": GammaLocationScale,
    "ziplss": Hurdle,
    "multinom": Multinomial,
    "gevlss": ExtremeValue,
    "twlss": TweedieLocationScale,
    "shash": SinhArcsinh,
}
_BY_VARIANCE: dict[str, type[Family]] = {
    "constant": Family,
    "mu": Poisson,
    "mu(1-mu)": Binomial,
    "mu^2": Gamma,
    "mu^3": InverseGaussian,
}
_FIRST_THETA = {"nb": 1.0, "tw": 1.5, "betar": 1.0}


def family_for(spec: FamilySpec) -> Family:
    kind = _BY_VARIANCE.get(spec.variance or "constant") if spec.name == "quasi" else _BY_NAME.get(spec.name)
    if kind is None or spec.link not in LINKS:
        raise UnsupportedError(f"the {spec.name} family with the {spec.link} link cannot be fitted")
    link, estimated = LINKS[spec.link], spec.theta is None
    if issubclass(kind, Density):
        family: Family = kind(spec.name, link, 0.0, estimated and not spec.general, False, spec)
    elif spec.name in _FIRST_THETA:
        family = kind(spec.name, link, _FIRST_THETA[spec.name], estimated, not spec.ordinary)
    else:
        return kind(spec.name, link)
    family = family if estimated else family.with_theta(np.atleast_1d(np.array(spec.theta)))
    if isinstance(family, Tweedie) and not 1 < family.theta < 2:
        raise UnsupportedError("a Tweedie power must be between 1 and 2; at the ends use poisson or Gamma")
    return family
