"""What the study and the simulations use beyond the public names. It may change with any release."""

from edf_audit.fitting import Fit, Model
from edf_audit.model.frame import Array
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import Method, Size
from edf_audit.sources.mgcv.from_formula import load_formula

__all__ = ["Array", "Fit", "Method", "Model", "ReadOptions", "Size", "load_formula"]
