"""Switch off each of the audit's thresholds in turn, on the tuning set: python -m simulations.ablation"""

from __future__ import annotations

from fnmatch import fnmatch
from functools import cache
from math import inf
from pathlib import Path
from unittest.mock import patch

import click

from edf_audit import EdfAuditError
from edf_audit.api.internals import thresholds
from simulations.scoring.data import SCENARIOS, Sample, data_set
from simulations.verdicts import HARMED, UNHARMED, by_hand
from studies.models import unrepaired

_SERIES = ("ar1/fine", "long-memory/fine", "random-walk/fine", "uneven-times/fine", "shared-times/fine")
_OTHERS = ("overdispersed/fine", "unequal-variance/fine", "outliers/fine", "sampling-weights/fine")
_PLAIN = ("no-fault",)
# The value at which a threshold does nothing, and the scenarios on which it can act.
SWITCHED_OFF: dict[str, tuple[float, tuple[str, ...]]] = {
    "ERROR_SHARE": (0, _PLAIN),
    "LEAST_GAIN": (-1, _PLAIN),
    "UNCONFIRMED_CREDIT": (1, _PLAIN),
    "FAULT_SHARE": (0, _OTHERS),
    "DOUBTFUL_SHARE": (0, _SERIES),
    "TEMPTING_GAIN": (0, ()),
    "DECISIVE": (0, _PLAIN),
    "OTHER_OPTIMUM_EDF_GAP": (inf, ("weak-cycle",)),
    "DISCREPANT": (0, ()),
    "DEPENDENCE_COST": (0, _PLAIN),
    "PARAMETER_COST": (0, _PLAIN),
    "SPECTRUM_COST": (0, _SERIES),
    "FEATURE_COST": (0, _SERIES),
    "DESIGN_EFFECT": (0, ()),
    "CROWDED_SHARE": (0, ()),
    "OUTLIER_CUT": (0, ()),
    "LEAST_SPREAD_RATIO": (1, ()),
    "LEAST_DISPERSION": (1, ()),
}


@cache
def _cases(scenario: str, count: int, folder: Path | None) -> list[tuple[Sample, bool]]:
    """Data sets of one curve, which are the quickest, each with whether its k is too small."""
    cases = []
    for replicate in range(count * (15 if scenario == "no-fault" else 1)):
        sample = data_set(scenario, replicate)
        if sample.smooth.kind in ("1-D", "cyclic"):
            harm = 1.0 if "/" in scenario else by_hand(scenario, sample, folder)["harm"]
            cases += [(sample, harm > HARMED)] if harm > HARMED or harm <= UNHARMED else []
    return cases


def _wrong(cases: list[tuple[Sample, bool]]) -> int:
    count = 0
    for sample, small in cases:
        try:
            verdict = unrepaired(sample.formula, sample.table, **sample.keywords)["terms"][0]["verdict"]
        except EdfAuditError:
            count += 1
        else:
            count += (verdict == "too_small") != small
    return count


@click.command()
@click.argument("patterns", nargs=-1)
@click.option(
    "--count", default=20, show_default=True, help="Data sets drawn for each fault; 15 times as many without."
)
@click.option(
    "--cache", "folder", type=click.Path(path_type=Path), help="Keep the refits by hand in this folder."
)
def main(patterns: tuple[str, ...], count: int, folder: Path | None) -> None:
    """Count the wrong verdicts with and without each threshold that matches PATTERNS; by default, all."""
    shipped: dict[tuple[str, ...], int] = {}
    for name, (value, scenarios) in SWITCHED_OFF.items():
        if scenarios and any(fnmatch(name, pattern) for pattern in patterns or "*"):
            cases = [case for each in SCENARIOS if each in scenarios for case in _cases(each, count, folder)]
            if scenarios not in shipped:
                shipped[scenarios] = _wrong(cases)
            with patch.object(thresholds, name, value):
                click.echo(f"{name}: {shipped[scenarios]} wrong of {len(cases)}; without it, {_wrong(cases)}")


if __name__ == "__main__":
    main()
