"""Our corpus figures beside those from mgcv's run of the same procedure, on the same analyses."""

from __future__ import annotations

import json
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from studies.records import Records, Row
from studies.refit import PUBLISHED
from studies.study import LEVEL, THRESHOLD, Sample, measured
from studies.tables import confusion

_SAME_EDF = 0.05


def compare(records: Records, mgcv_results: Path) -> dict[str, pd.DataFrame]:
    results = {result["id"]: result for result in json.loads(mgcv_results.read_text(encoding="utf-8"))}
    ours = measured(records.smooths[records.smooths.basis == PUBLISHED])
    shared = [name for name in ours.setting.unique() if name in results and _has_limit(results[name])]
    ours = ours[ours.setting.isin(shared)]
    theirs = pd.DataFrame(row for name in shared for row in _mgcv_rows(results[name]))
    theirs = measured(theirs.assign(unit=ours.index))
    ours = ours.assign(untied=theirs.untied)
    rivals = records.rivals[records.rivals.rival.isin(shared)]
    samples = {"ours": Sample(ours, rivals), "mgcv": Sample(theirs, rivals)}
    figures = pd.DataFrame({name: _figures(sample) for name, sample in samples.items()})
    ours, theirs = map(_with_flips, samples.values())
    figures = figures.assign(difference=figures.ours - figures.mgcv, analyses=len(shared))
    return {
        "mgcv_corpus": figures.rename_axis("figure").reset_index(),
        "mgcv_corpus_differences": pd.DataFrame(
            _differences(ours, theirs), columns=["analysis", "differs in", "why"]
        ),
    }


def _has_limit(result: Row) -> bool:
    return len(result["rungs"]) > 1 or result["stop"] == "unique_values"


def _mgcv_rows(result: Row) -> Iterator[Row]:
    rungs = result["rungs"]
    for index, term in enumerate(rungs[0]["terms"]):
        if set(term["bs"]) == {"re"}:
            continue
        path = [rung["terms"][index] for rung in rungs]
        log_p = np.log(np.maximum(np.array([each["p_value"] for each in path], float), 1e-300))
        yield {
            "setting": result["id"],
            "k": prod(filter(None, term["k"])),
            "columns": term["k_prime"],
            "null_dim": term["null_dim"],
            "edf": term["edf"],
            "edf_limit": path[-1]["edf"],
            "rung_k": [prod(filter(None, each["k"])) for each in path],
            "rung_edf": [each["edf"] for each in path],
            "log_p": log_p[0],
            "log_p_limit": log_p[-1],
            "k_check_p": term["k_check_p"],
            "untied": term["by"] is None and result["unique_values"][term["call"] - 1] == [result["n"]],
            "aic": rungs[0]["aic"],
            "aic_limit": rungs[-1]["aic"],
            "scores": [rung["score"] for rung in rungs],
            "endings": [rung["outer"] for rung in rungs],
            "stop": result["stop"],
            "settled": result["stop"].startswith("stable") or len(rungs) == 1,
        }


def _figures(sample: Sample) -> dict[str, float]:
    """In per cent."""
    rows, models = sample.smooths, sample.models
    rule, check = (
        confusion(flag, rows.discrepant) for flag in (rows.ratio > THRESHOLD, rows.k_check_p < LEVEL)
    )
    flags = {
        "discrepant smooths": rows.discrepant,
        "discrepant analyses": models.discrepant,
        "analyses still moving": ~models.settled,
        "sensitivity of the 0.8 rule": rule["sensitivity"],
        "specificity of the 0.8 rule": rule["specificity"],
        "sensitivity of k.check": check["sensitivity"],
        "specificity of k.check": check["specificity"],
        "flagged by k.check, of smooths with no ties and no by": rows.k_check_p[rows.untied] < LEVEL,
        "discrepant analyses with a p-value crossing 0.05": models.crosses[models.discrepant],
        "pairs of rival analyses that change places": sample.contests.flips,
    }
    return {name: 100 * flag.mean() for name, flag in flags.items()}


def _with_flips(sample: Sample) -> pd.DataFrame:
    flipped = sample.contests[sample.contests.flips]
    return sample.smooths.assign(flips=sample.smooths.setting.isin([*flipped.setting, *flipped.rival]))


def _differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> Iterator[tuple[str, str, str]]:
    flags = {
        "discrepant": "discrepant",
        "crosses": "p-value crossing",
        "flips": "AIC ranking",
        "settled": "settled",
    }
    for name in ours.setting.unique():
        own, other = ours[ours.setting == name], theirs[theirs.setting == name]
        if differing := [words for flag, words in flags.items() if (own[flag] != other[flag]).any()]:
            yield name, ", ".join(differing), _why(own, other)


def _why(own: pd.DataFrame, other: pd.DataFrame) -> str:
    """The first rung at which the two ladders part."""
    sizes, edfs = (
        [np.array(rows[column].tolist()) for rows in (own, other)] for column in ("rung_k", "rung_edf")
    )
    for rung, (ours, theirs) in enumerate(zip(own.scores.iloc[0], other.scores.iloc[0], strict=False)):
        if (sizes[0][:, rung] != sizes[1][:, rung]).any():
            return f"Fit {rung + 1} has other values of k."
        if np.abs(edfs[0][:, rung] - edfs[1][:, rung]).max() > _SAME_EDF:
            ending = other.endings.iloc[0][rung]
            doubt = "" if ending in (None, "full convergence") else f" ({ending})"
            return f"Fit {rung + 1} has another optimum. Our score is {ours:.7g}, mgcv's {theirs:.7g}{doubt}."
    if edfs[0].shape != edfs[1].shape:
        ends = [
            f"{each.shape[1]} fits ({rows.stop.iloc[0]})"
            for each, rows in zip(edfs, (own, other), strict=True)
        ]
        return f"Our ladder ends after {ends[0]} and mgcv's after {ends[1]}."
    return f"Every edf is within {_SAME_EDF} of mgcv's, but a threshold or a rival's fit falls otherwise."
