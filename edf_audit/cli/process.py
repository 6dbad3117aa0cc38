"""Runs a command, and turns every way that it can end into an exit status and at most one message.

Nothing is imported before Ctrl-C is taken care of.
"""

from __future__ import annotations

import gc
import signal
import sys
from collections.abc import Sequence

_INTERRUPTED = 128 + signal.SIGINT


class _Interruption:
    """Remembers Ctrl-C, because a library that is being imported can turn it into any other error."""

    happened = False

    def __call__(self, *_: object) -> None:
        self.happened = True
        sys.unraisablehook = lambda _: None
        raise SystemExit(_INTERRUPTED)


def main(arguments: Sequence[str] | None = None) -> None:
    interruption = _Interruption()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interruption)
    try:
        status = run(arguments, interruption)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if interruption.happened:
            print("edf-audit: interrupted", file=sys.stderr)
            sys.exit(_INTERRUPTED)
    gc.freeze()  # collecting SciPy's objects on the way out takes as long as a small audit
    sys.exit(status)


def run(arguments: Sequence[str] | None = None, interruption: _Interruption | None = None) -> int:
    import click

    from edf_audit.cli.commands import BAD_INPUT, commands
    from edf_audit.cli.streams import complain

    try:
        return commands.main(arguments, prog_name="edf-audit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        complain(error.format_message())
    except Exception as error:
        if interruption and interruption.happened:
            raise
        from edf_audit.api.batch import explain, wants_traceback

        if wants_traceback(error):
            raise
        complain(explain(error))
    return BAD_INPUT
