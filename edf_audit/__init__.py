"""Was the basis dimension k of a GAM large enough?

Start with :func:`audit`. Names are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from edf_audit.errors import EdfAuditError
from edf_audit.version import __version__

if TYPE_CHECKING:
    from edf_audit.api.calls import audit
    from edf_audit.api.result import Result

__all__ = ["EdfAuditError", "Result", "__version__", "audit"]

_HOMES = {"audit": "api.calls", "Result": "api.result"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edf_audit' has no attribute '{name}'")
    return getattr(import_module(f"edf_audit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
