"""Runs a command, and turns every way that it can end into an exit status and at most one message."""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Sequence

import click

from edf_audit.cli.commands import BAD_INPUT, commands
from edf_audit.cli.streams import complain

_INTERRUPTED = 128 + signal.SIGINT


def main(arguments: Sequence[str] | None = None) -> None:
    status = run(arguments)
    gc.freeze()  # collecting SciPy's objects on the way out takes as long as a small audit
    sys.exit(status)


def run(arguments: Sequence[str] | None = None) -> int:
    try:
        return commands.main(arguments, prog_name="edf-audit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        complain(error.format_message())
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except Exception as error:
        from edf_audit.api.batch import explain, wants_traceback

        if wants_traceback(error):
            raise
        complain(explain(error))
    return BAD_INPUT
