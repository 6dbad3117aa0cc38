"""The options that several commands share. Their values are checked by the library."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from edf_audit.model.options import AuditOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _names(context: click.Context, option: click.Parameter, lists: Sequence[str]) -> list[str] | None:
    return [name.strip() for names in lists for name in names.split(",")] or None


def _named_numbers(kind: type, example: str, unnamed: bool = False) -> Callable[..., dict[str, list[Any]]]:
    """Reads each NAME=A,B. A name can hold = and commas too, and may be left out if ``unnamed``."""

    def read(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, list[Any]]:
        found = {}
        for text in texts:
            name, _, values = text.rpartition("=")
            try:
                if not (name or unnamed):
                    raise ValueError
                found[name.strip()] = [kind(value) for value in values.split(",")]
            except ValueError:
                raise click.BadParameter(f"write {example}, not '{text}'") from None
        return found

    return read


_knots = _named_numbers(float, "a covariate and its knots as x=0,365")
_sizes = _named_numbers(int, '20, or a smooth and its k as "te(x,y)=5,8"', unnamed=True)

FILE = click.Path(path_type=Path, readable=False)

output = _together(
    click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else."),
    click.option("--report", type=FILE, metavar="FILE", help="Also write a report: .html, .md or .csv."),
)

models = _together(
    click.argument("files", nargs=-1, type=FILE),
    click.option("--data", type=FILE, metavar="TABLE", help="The data of a saved model that holds none."),
    click.option("--response", metavar="COL", help="The response of a pyGAM model."),
    click.option(
        "--columns",
        metavar="A,B,C",
        multiple=True,
        callback=_names,
        help="The features of a pyGAM model, in order.  [default: all other columns]",
    ),
    click.option("--weights", metavar="COL", help="Prior weights."),
    click.option("--exposure", metavar="COL", help="The exposure of a pyGAM Poisson model."),
    click.option("--time", metavar="COL", help="The order of the rows in time."),
    click.option("--group", metavar="COL", help="Rows that belong together, such as a site."),
    click.option(
        "--space", metavar="X,Y", multiple=True, callback=_names, help="The coordinates of each row."
    ),
    click.option(
        "--formula", "formulas", metavar="TEXT", multiple=True, help="An mgcv formula to fit to the table."
    ),
    click.option("--family", metavar="NAME", help="A formula's family, by mgcv's name.  [default: gaussian]"),
    click.option("--link", metavar="NAME", help="A formula's link.  [default: the family's]"),
    click.option("--method", metavar="NAME", help="REML, ML, GCV.Cp or fREML.  [default: REML]"),
    click.option(
        "--factor", "factors", metavar="COL", multiple=True, callback=_names, help="A categorical column."
    ),
    click.option("--knots", metavar="X=0,365", multiple=True, callback=_knots, help="Knots or cyclic ends."),
    click.option("--select", is_flag=True, help="Let a formula's smooths shrink to zero."),
    click.option("--gamma", type=float, metavar="G", help="Inflate the cost of each edf, as mgcv does."),
    click.option("--scale", type=float, metavar="S", help="A known scale; negative to estimate it."),
    click.option("--rho", type=float, metavar="R", help="AR(1) correlation of the errors, in row order."),
    click.option("--ar-start", metavar="COL", help="True where a new series starts, for --rho."),
    click.option("--correlation", metavar="TEXT", help='As in nlme: "corAR1(form = ~ day | site)".'),
    click.option("--random", metavar="TEXT", help='As in nlme: "list(site = ~ 1)".'),
)

k = click.option(
    "--k",
    metavar="[SMOOTH=]K",
    multiple=True,
    callback=_sizes,
    help="The k of one smooth, or of all that have none.",
)

threshold = click.option(
    "--threshold", default=AuditOptions.threshold, show_default=True, help="Flag an edf ratio above this."
)

refitting = _together(
    click.option(
        "--tolerance",
        default=AuditOptions.tolerance,
        show_default=True,
        help="Stop doubling k when edf changes by less.",
    ),
    click.option("--max-k", type=int, metavar="N", help="The largest k to try."),
    click.option("--cv", type=int, metavar="N", help="Add held-out scores over N folds."),
    click.option("--seed", default=AuditOptions.seed, show_default=True, help="For folds and permutations."),
)
