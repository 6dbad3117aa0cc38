"""What to fit. Every source of models (formula, mgcv, pyGAM, statsmodels) is translated into these types."""

from edf_audit.model.spec.error_model import CorrelationSpec, ErrorSpec, RandomSpec, VarianceSpec
from edf_audit.model.spec.family import FamilySpec
from edf_audit.model.spec.model import Method, ModelSpec
from edf_audit.model.spec.terms import MarginSpec, ParametricSpec, SavedBasis, Size, SmoothSpec

__all__ = [
    "CorrelationSpec",
    "ErrorSpec",
    "FamilySpec",
    "MarginSpec",
    "Method",
    "ModelSpec",
    "ParametricSpec",
    "RandomSpec",
    "SavedBasis",
    "Size",
    "SmoothSpec",
    "VarianceSpec",
]
