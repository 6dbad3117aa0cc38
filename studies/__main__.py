"""The steps of the study that refit, tabulate and report. The Snakefile runs them."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import click

from studies import corpus
from studies.jobs import PATH, read_jobs, read_tables, shared_among_jobs, write_tables
from studies.records import Records, Task
from studies.refit import refit

_KINDS = ("corpus", "gaussian", "beyond", "audits", "held-out")
_CLAIM_COLUMNS = ["id", "paper", "ours", "low", "high", "basis", "verdict", "measure"]


@click.group()
def main() -> None:
    """Each command imports what only it needs, since many short jobs start this program."""


@main.command("corpus")
@click.argument("manifests", type=PATH, nargs=-1)
@shared_among_jobs
def refit_tasks(manifests: tuple[Path, ...]) -> list[Task]:
    """Run the paper's procedure on the analyses in each analyses.json."""
    return [partial(refit, analysis) for analysis in corpus.gather([path.parent for path in manifests])]


@main.command("audits")
@click.argument("manifests", type=PATH, nargs=-1)
@shared_among_jobs
def audit_tasks(manifests: tuple[Path, ...]) -> list[Task]:
    """Audit and repair the analyses in each analyses.json."""
    from studies.audits import audit_rows

    return [partial(audit_rows, analysis) for analysis in corpus.gather([path.parent for path in manifests])]


@main.command("held-out")
@click.option(
    "--sample", type=click.Choice(list(corpus.SAMPLES)), required=True, help="Never develop on scoring."
)
@shared_among_jobs
def held_out_tasks(sample: str) -> list[Task]:
    """Follow the audit's advice on real data, and score it on rows that were held out."""
    from studies.held_out import score

    return [partial(score, analysis) for analysis in corpus.read_manifest(corpus.SAMPLES[sample])]


@main.command()
@click.option(
    "--mirror", type=PATH, help="A folder of <owner>/<repo> copies, to read in place of the network."
)
@click.option("--cache", type=PATH, help="Where downloads are kept. By default, in the user's cache folder.")
@click.option("--output", type=PATH, required=True, help="A folder.")
def rebuild(mirror: Path | None, cache: Path | None, output: Path) -> None:
    """Write the table of every published analysis, from the data in its public repository."""
    import pooch

    from studies import downloads, published

    download = downloads.Download(cache or pooch.os_cache("edf-audit"), downloads.GITHUB)
    fetch = downloads.Mirror(mirror) if mirror else download
    for name, problem in published.rebuild(corpus.PACKAGED / "analyses.json", fetch, output).items():
        click.echo(f"Left out: {name}. {problem}")


@main.command()
@click.argument("fits", type=PATH, nargs=-1)
@click.option("--results", type=PATH, required=True)
def tabulate(fits: tuple[Path, ...], results: Path) -> None:
    """Write claims.csv and the tables, from the folders that the jobs wrote."""
    from studies.claims import deciding
    from studies.study import Study
    from studies.tables import every_table

    tables = every_table(Study(*(read_jobs(fits, kind) for kind in _KINDS)))
    write_tables(tables, results / "tables")
    write_tables({"claims": deciding(tables["claim_figures"])[_CLAIM_COLUMNS]}, results)


@main.command()
@click.option("--cores", type=click.IntRange(1), default=1)
@click.option("--every", type=click.IntRange(1), default=1, help="Score only one data set in so many.")
@click.option("--output", type=PATH, required=True, help="A folder.")
def tuning(cores: int, every: int, output: Path) -> None:
    """Score the advice on the tuning sample, which is for development and no part of the study."""
    from joblib import Parallel, delayed

    from studies.held_out import score, tables

    analyses = corpus.read_manifest(corpus.SAMPLES["tuning"])[::every]
    write_tables(tables(Records.joined(Parallel(cores)(map(delayed(score), analyses)))), output)


@main.command()
@click.option("--results", type=PATH, required=True)
def report(results: Path) -> None:
    """Draw the figures and write report.html."""
    from studies.report import write_report

    write_report(read_tables(results / "tables"), results)


@main.command("against-mgcv")
@click.argument("fits", type=PATH, nargs=-1)
@click.option("--mgcv", type=PATH, required=True, help="The corpus's mgcv_results.json.")
@click.option("--output", type=PATH, required=True)
def against_mgcv(fits: tuple[Path, ...], mgcv: Path, output: Path) -> None:
    """Compare our corpus figures with mgcv's."""
    from studies.agreement import compare

    write_tables(compare(read_jobs(fits, "corpus"), mgcv), output)


@main.command()
@click.option("--results", type=PATH, required=True)
@click.option("--page", type=PATH, required=True)
def document(results: Path, page: Path) -> None:
    """Write the page of the manual."""
    from studies.report import write_page

    write_page(read_tables(results / "tables"), page)


if __name__ == "__main__":
    main()
