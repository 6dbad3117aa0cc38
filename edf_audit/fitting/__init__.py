"""A model specification bound to its data, fitted at any basis dimensions."""

from edf_audit.fitting.fit import Fit
from edf_audit.fitting.model import Model

__all__ = ["Fit", "Model"]
