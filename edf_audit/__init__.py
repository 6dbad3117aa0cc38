"""Was the basis dimension k of a GAM large enough?

Start with :func:`audit`. Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edf_audit.model.errors import EdfAuditError
from edf_audit.version import __version__

if TYPE_CHECKING:
    from edf_audit.api.calls import audit, compare, reported
    from edf_audit.api.comparison_result import ComparisonResult
    from edf_audit.api.result import Result
    from edf_audit.engine.flexibility import aic, average_edf, bic, lambda_for_edf, ridge_edf, smoother_edf

__all__ = [
    "ComparisonResult",
    "EdfAuditError",
    "Result",
    "__version__",
    "aic",
    "audit",
    "average_edf",
    "bic",
    "compare",
    "lambda_for_edf",
    "reported",
    "ridge_edf",
    "smoother_edf",
]

_HOMES = {
    **dict.fromkeys(("audit", "compare", "reported"), "api.calls"),
    "Result": "api.result",
    "ComparisonResult": "api.comparison_result",
    **dict.fromkeys(
        ("aic", "average_edf", "bic", "lambda_for_edf", "ridge_edf", "smoother_edf"), "engine.flexibility"
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edf_audit' has no attribute '{name}'")
    return getattr(import_module(f"edf_audit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
