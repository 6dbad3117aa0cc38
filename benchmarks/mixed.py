"""Whole audits of mixed models, against R's refits at k, 2k and 4k: ``python -m benchmarks.mixed``.

Run it with one BLAS thread. Of the two smooths one is too small, so that the audit has to climb.
"""

from __future__ import annotations

from pathlib import Path

import click
import numpy as np

import edf_audit
from benchmarks.speed.clocks import best_time
from benchmarks.speed.peers import Job, Mgcv
from benchmarks.speed.tables import duration, markdown, times
from simulations.mixed import FORMULA, SETTINGS, Setting, table

_HEADER = ["Errors", "Rows", "Audit", "R at k, 2k and 4k", "Ratio"]
_SLOW_IN_R = {"corAR1, one series": 500, "gamm4, binary": 500}  # rows


def _job(name: str, setting: Setting, text: str) -> Job:
    code = {key: str(value) for key, value in setting.options.items()}
    if "ar_start" in code:
        code |= {"AR.start": f"{code.pop('ar_start')} == 1", "discrete": "TRUE"}
    engine = next((each for each in ("gamm4", "bam") if name.startswith(each)), "gamm")
    rungs = [{"formula": FORMULA.replace(")", f", k = {k})")} for k in (10, 20, 40)]
    return Job(text, rungs, engine, {"verbosePQL": False} if engine == "gamm" else {}, code)


@click.command()
@click.option("--rows", default=2000, show_default=True)
@click.option("--cache", type=click.Path(path_type=Path), help="A folder that keeps R's times.")
@click.argument("names", nargs=-1, type=click.Choice(list(SETTINGS)))
def main(rows: int, cache: Path | None, names: tuple[str, ...]) -> None:
    """Print a row for each error model."""
    click.echo(markdown(_HEADER, []))
    for name in names or SETTINGS:
        setting = SETTINGS[name]
        data = table(setting, np.random.default_rng(0), _SLOW_IN_R.get(name, rows), "x")
        ours, _ = best_time(lambda: edf_audit.audit(FORMULA, data, **setting.options))  # noqa: B023
        (theirs,) = Mgcv(cache).run([_job(name, setting, data.to_csv(index=False))])
        cells = duration(ours), duration(theirs.seconds), times(theirs.seconds / ours)
        click.echo(f"| {name} | {len(data):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
