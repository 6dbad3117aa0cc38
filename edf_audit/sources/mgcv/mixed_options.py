"""The error model that options give to a formula."""

from __future__ import annotations

from dataclasses import replace

from edf_audit.formula.error_structures import is_variance_function, read_errors
from edf_audit.formula.variables import AR_START
from edf_audit.model.errors import FormulaError
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ErrorSpec


def typed_errors(options: ReadOptions) -> tuple[ErrorSpec, ReadOptions]:
    """The errors, and the options with their function's default method and with no variance function."""
    variance = options.weights if is_variance_function(options.weights) else None
    if options.correlation is None and options.random is None and variance is None:
        return ErrorSpec.in_row_order(options.rho, None if options.ar_start is None else AR_START), options
    errors = read_errors(options.correlation, options.random, variance)
    if options.rho or options.ar_start or options.select or options.gamma != 1 or options.scale:
        raise FormulaError(f"{errors.function}() has no rho, AR.start, select, gamma or scale.")
    method = options.method or ("ML" if errors.function == "gamm" else "REML")
    if method.strip().upper() not in ("ML", "REML"):
        raise FormulaError(f"The method of {errors.function}() is ML or REML, not {method}.")
    return errors, replace(options, method=method, weights=None if variance else options.weights)
