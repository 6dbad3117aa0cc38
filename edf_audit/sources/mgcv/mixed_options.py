"""The error model that options give to a formula, and the R function that this calls for."""

from __future__ import annotations

from dataclasses import replace

from edf_audit.formula.code import FitCall
from edf_audit.formula.error_code import error_arguments
from edf_audit.formula.error_structures import is_variance_function, read_errors
from edf_audit.formula.family import family_code
from edf_audit.formula.tree import Constant, Node
from edf_audit.formula.variables import AR_START
from edf_audit.model.errors import FormulaError
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import ErrorSpec, ModelSpec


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


def for_errors(call: FitCall, spec: ModelSpec) -> FitCall:
    """The call of gam() or bam(), as one of the function that has these errors."""
    errors = spec.errors
    if errors.rho and (spec.family.name, spec.family.link) != ("gaussian", "identity"):
        return call.with_arguments({"method": Constant("fREML"), "discrete": Constant(True)})
    if errors.function is None:
        return call
    changes: dict[str, Node | None] = {
        "family": family_code(spec.family, extended=False),
        **error_arguments(errors),
    }
    if errors.function == "gamm4":
        changes |= {"method": None, "REML": Constant(False) if spec.method == "ML" else None}
    return replace(call, function="gamm" if errors.function == "gamm" else "gamm4::gamm4").with_arguments(
        changes
    )
