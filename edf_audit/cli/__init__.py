"""The ``edf-audit`` command: parse, call the library, print, and choose the exit status."""

from edf_audit.cli.process import main

__all__ = ["main"]
