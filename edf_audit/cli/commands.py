"""The commands. Each returns its exit status, and imports what it needs only when it runs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edf_audit.cli import options
from edf_audit.cli.streams import complain, progress_line, read_pasted, show, show_json
from edf_audit.reports.blocks import Block, Code, Paragraph
from edf_audit.version import __version__

if TYPE_CHECKING:
    from edf_audit.api.result import Findings

NOTHING_TO_CHANGE, NEEDS_ACTION, BAD_INPUT, UNTESTED = 0, 1, 2, 3


class _AuditByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, *ctx.help_option_names, "--version"):
            args = ["audit", *args]
        return super().parse_args(ctx, args)


@click.group(cls=_AuditByDefault, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """Was the basis dimension k of your GAM large enough?

    \b
      edf-audit fit.rds
      edf-audit model.pkl --data train.csv --response y
      edf-audit data.csv --formula "y ~ s(x) + s(z, k=20)" --family poisson

    `audit` is the default command, and `edf-audit audit --help` lists its options: --json, --report FILE,
    --no-refit, --max-k, --cv, --time, --group, --jobs and more.

    Exit status: 0 no k needs attention; 1 some smooth is flagged, too small or unresolved; 2 bad input;
    3 as 0, but some smooth could not be tested on its data.
    """


@commands.command()
@options.output
@options.models
@click.option("--refit/--no-refit", default=True, help="--no-refit judges the model as fitted only.")
@options.threshold
@options.refitting
@click.option("--jobs", type=int, metavar="N", help="Audit N models at a time.")
def audit(
    files: Sequence[Path], formulas: Sequence[str], as_json: bool, report: Path | None, **keywords: Any
) -> int:
    """Audit saved models, or formulas fitted to a table.

    FILES are pyGAM, statsmodels or mgcv models. With --formula, give the table instead.
    """
    from edf_audit.api.calls import run_audit
    from edf_audit.api.keywords import check_settings

    sources, keywords["data"] = _sources(files, formulas, keywords["data"])
    settings = check_settings(keywords, "options")
    _check_report(report, [*files, keywords["data"]])
    with progress_line() as progress:
        result = run_audit(sources, settings, progress)
    _deliver(result, as_json, report if result.models else None)
    for failure in result.failures:
        complain(str(failure))
    return BAD_INPUT if result.failures else _status(result.needs_action, result.untested)


@commands.command()
@options.output
@options.models
@options.threshold
@options.refitting
@click.option("--match-edf", type=float, metavar="N", help="Also compare at a total edf of N.")
def compare(
    files: Sequence[Path], formulas: Sequence[str], as_json: bool, report: Path | None, **keywords: Any
) -> int:
    """Say whether a choice between models survives a larger k.

    FILES are saved models of the same rows and response. With several --formula, give the table instead.
    The exit status is 1 if the ranking changes.
    """
    from edf_audit.api.calls import run_comparison
    from edf_audit.api.keywords import check_settings

    sources, keywords["data"] = _sources(files, formulas, keywords["data"])
    settings = check_settings(keywords, "options")
    _check_report(report, [*files, keywords["data"]])
    with progress_line() as progress:
        result = run_comparison(sources, settings, progress)
    _deliver(result, as_json, report)
    return _status(result.ranking_changed, result.audits.untested)


@commands.command()
@click.argument("file", type=options.FILE, default="-")
@options.output
@options.k
@options.threshold
def reported(file: Path, as_json: bool, report: Path | None, **keywords: Any) -> int:
    """Audit what a manuscript reports.

    FILE holds the output of summary(), gam.check, gratia, broom or pyGAM, or a table as text, CSV, LaTeX,
    HTML, Word or a spreadsheet. Without FILE, or with -, it is read from standard input.
    """
    from edf_audit.api.calls import run_reported
    from edf_audit.api.keywords import check_settings

    settings = check_settings(keywords, "options")
    pasted = str(file) == "-"
    _check_report(report, [Path("/dev/stdin") if pasted else file])
    result = run_reported(read_pasted() if pasted else file, settings)
    _deliver(result, as_json, report)
    return _status(result.needs_action)


@commands.command()
@options.output
def demo(as_json: bool, report: Path | None) -> int:
    """Fit a model to real data, save it and audit the file."""
    from tempfile import TemporaryDirectory

    from edf_audit.api.calls import run_audit
    from edf_audit.api.keywords import check_settings
    from edf_audit.cli.demo import save_example

    _check_report(report, [])
    with TemporaryDirectory() as folder, progress_line() as progress:
        example = save_example(Path(folder))
        settings = check_settings(example.keywords, "options")
        result = run_audit([example.source], settings, progress)
    _deliver(result, as_json, report, preface=[Paragraph(example.story), Code(example.command, "console")])
    return NOTHING_TO_CHANGE


@commands.command("answer-r", hidden=True)
@click.argument("folder", type=click.Path(path_type=Path, exists=True, file_okay=False))
def answer_r(folder: Path) -> int:
    """Answer the R package's request in FOLDER."""
    from edf_audit.cli.r_bridge import answer

    answer(folder)
    return NOTHING_TO_CHANGE


def _sources(
    files: Sequence[Path], formulas: Sequence[str], data: Path | None
) -> tuple[list[Path | str], Path | None]:
    """The models, and the table. With formulas and no --data, the one file is the table."""
    for formula in formulas:
        if "~" not in formula:
            raise click.UsageError(f"a formula needs a response and a ~, as in 'y ~ s(x)', not '{formula}'")
    if formulas and data is None:
        if len(files) != 1:
            raise click.UsageError(
                '--formula needs one table, as in: edf-audit data.csv --formula "y ~ s(x)"'
            )
        return list(formulas), files[0]
    if not files and not formulas:
        raise click.UsageError("give a saved model, or a table and --formula; see edf-audit --help")
    return [*files, *formulas], data


def _check_report(report: Path | None, inputs: Sequence[Path | None]) -> None:
    if report:
        from edf_audit.reports.files import check_destination

        check_destination(report, [path for path in inputs if path])


def _deliver(result: Findings, as_json: bool, report: Path | None, preface: Sequence[Block] = ()) -> None:
    """The report comes last, so that a full disk does not cost the user the answer."""
    if as_json:
        show_json(result.to_dict())
    elif blocks := result.blocks():
        show([*preface, *blocks])
    if report:
        with progress_line() as progress:
            if progress:
                progress(f"writing {report}")
            result.report(report)


def _status(needs_action: bool, untested: bool = False) -> int:
    return NEEDS_ACTION if needs_action else UNTESTED if untested else NOTHING_TO_CHANGE
