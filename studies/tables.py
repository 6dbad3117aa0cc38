"""The study's tables. Most are tidy: key columns, then a measure with its estimate, interval and cases."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

from studies import audits, claims, held_out, measures
from studies.intervals import Estimate, mean, median, share
from studies.records import Row
from studies.refit import PUBLISHED
from studies.study import DEFAULT_K, DISCREPANT, LEVEL, THRESHOLD, Sample, Study, with_columns

Statistic: TypeAlias = Callable[[pd.Series], Estimate]
Lines: TypeAlias = Iterator[Row]

_UNHARMED = 1.05  # true error as fitted over that at the limit
_P_BINS = {"below 1": 0, "1 to 1.5": 1, "1.5 to 2": 1.5, "2 to 3": 2, "above 3": 3}


def every_table(study: Study) -> dict[str, pd.DataFrame]:
    tidy = (
        beside_the_paper,
        prevalence,
        accuracy,
        roc,
        by_function,
        delta_by_k,
        by_basis,
        exponential_law,
        p_values,
    )
    tidy_too = (p_ratios, null_smooths, aic_flips, aic_shifts, beyond, counts)
    tables = {build.__name__: pd.DataFrame(build(study)) for build in (*tidy, *tidy_too)}
    plain = {build.__name__: build(study) for build in (settings, analyses, left_out)}
    audited = study.audit_records.smooths
    ours = {
        "really_too_small": pd.DataFrame(audits.table(audited, study.corpus.models)),
        "audits": audited.drop(columns="task", errors="ignore"),
        **held_out.tables(study.held_out_records),
    }
    return {"claim_figures": claims.every_figure(study)} | tables | plain | ours


def lines(keys: Row, statistic: Statistic, series: Mapping[str, pd.Series]) -> Lines:
    for measure, values in series.items():
        yield keys | {"measure": measure, "statistic": statistic.__name__} | statistic(values)._asdict()


def beside_the_paper(study: Study) -> Lines:
    """The shares that the paper tabulates in sections 4.1 to 4.3, and its rule of thumb."""
    for name, rows in _screened(study).items():
        sample = Sample(rows, study.corpus.rivals)
        rule = confusion(rows.ratio > THRESHOLD, rows.discrepant)
        shares = {
            "analyses that are discrepant": (sample.models.discrepant, 48 / 80),
            "smooths that are discrepant": (rows.discrepant, 148 / 247),
            "the rule's sensitivity": (rule["sensitivity"], 139 / 148),
            "its specificity": (rule["specificity"], 87 / 99),
            "its positive predictive value": (rule["PPV"], 139 / 151),
            "its negative predictive value": (rule["NPV"], 87 / 96),
            "k.check's sensitivity": (sample.discrepant.k_check_p < LEVEL, 71 / 148),
            "discrepant analyses where a p crosses 0.05": (
                sample.models.crosses[sample.models.discrepant],
                31 / 48,
            ),
            **{
                f"corrected p over original p: {label}": (within, count / 148)
                for (label, within), count in zip(_p_bins(sample).items(), (0, 38, 47, 42, 21), strict=True)
            },
            "k ≥ 2·edf + 5 is enough, by edf∞": (measures.enough(rows, "edf_limit"), np.nan),
            "the same, by the fitted edf": (measures.enough(rows, "edf"), np.nan),
        }
        for measure, (values, paper) in shares.items():
            yield from lines({"sample": name, "paper": paper}, share, {measure: values})


def _screened(study: Study) -> dict[str, pd.DataFrame]:
    corpus = study.corpus.smooths
    return {
        "corpus": corpus,
        "corpus, settled": corpus[corpus.settled],
        "simulation": study.simulation.smooths,
    }


def _p_bins(sample: Sample) -> dict[str, pd.Series]:
    edges = [-np.inf, *np.log10(list(_P_BINS.values())[1:]), np.inf]
    bins = pd.cut(sample.discrepant.log10_p_ratio, edges, right=False, labels=list(_P_BINS))
    return {label: bins == label for label in _P_BINS}


def prevalence(study: Study) -> Lines:
    smooths = study.corpus.smooths
    groups = [("all", smooths), *smooths.groupby("field"), ("settled", smooths[smooths.settled])]
    groups += [(f"still moving: {stop}", rows) for stop, rows in smooths[~smooths.settled].groupby("stop")]
    for name, rows in groups:
        sample, keys = Sample(rows, study.corpus.rivals), {"analyses": name}
        shares = {"discrepant analyses": sample.models.discrepant, "discrepant smooths": rows.discrepant}
        yield from lines(keys, share, shares)
        yield from lines(keys, median, {"median Δ of those": sample.discrepant.delta})


def accuracy(study: Study) -> Lines:
    for name, rows in _screened(study).items():
        for test, flagged in _tests(rows).items():
            yield from lines({"sample": name, "test": test}, share, confusion(flagged, rows.discrepant))


def _tests(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """A smooth that was not audited has no verdict, and is not a case."""
    readings = {
        "(edf - m) / (K - m)": rows.ratio,
        "edf / K": rows.edf / rows["columns"],
        "(edf - m) / K": (rows.edf - rows.null_dim) / rows["columns"],
    }
    audited = rows.verdict.notna()
    return {
        **{f"{name} > {cut}": ratio > cut for name, ratio in readings.items() for cut in (0.7, 0.8, 0.9)},
        "k.check": rows.k_check_p < LEVEL,
        "our verdict: too small": rows.verdict.isin(["too_small"]).where(audited),
        "our verdict: any doubt": rows.verdict.isin(["too_small", "understated", "unresolved"]).where(
            audited
        ),
    }


def confusion(flagged: pd.Series, discrepant: pd.Series) -> dict[str, pd.Series]:
    known = flagged.notna()
    flagged, discrepant = flagged[known].astype(bool), discrepant[known]
    return {
        "sensitivity": flagged[discrepant],
        "specificity": ~flagged[~discrepant],
        "PPV": discrepant[flagged],
        "NPV": ~discrepant[~flagged],
    }


def roc(study: Study) -> Lines:
    for name, sample in study.samples.items():
        ratio = sample.smooths.ratio
        for delta in (0.10, DISCREPANT):
            large = sample.smooths.delta > delta
            for cut in np.linspace(0, 1, 51).round(2):
                rates = {
                    "sensitivity": (ratio[large] > cut).mean(),
                    "specificity": (ratio[~large] <= cut).mean(),
                }
                yield {"sample": name, "delta": delta, "threshold": cut, **rates}


def _screening(keys: Row, rows: pd.DataFrame) -> Lines:
    rule = confusion(rows.ratio > THRESHOLD, rows.discrepant)
    yield from lines(keys, share, {"discrepant": rows.discrepant, "still moving": ~rows.settled})
    yield from lines(keys, share, {f"rule's {name}": rule[name] for name in ("sensitivity", "specificity")})
    yield from lines(keys, share, {"k.check's sensitivity": rows.k_check_p[rows.discrepant] < LEVEL})


def by_function(study: Study) -> Lines:
    smooths = study.simulation.smooths
    for function, rows in [*smooths.groupby("function", sort=False), ("all", smooths)]:
        keys = {"function": function, "true edf": f"{rows.true_edf.min():.0f}–{rows.true_edf.max():.0f}"}
        yield from _screening(keys, rows)
        unharmed = rows.error <= _UNHARMED * rows.error_limit
        yield from lines(keys, share, {"discrepant but unharmed": unharmed[rows.discrepant]})


def beyond(study: Study) -> Lines:
    for scenario, rows in study.beyond.smooths.groupby("setting", sort=False):
        yield from _screening({"scenario": scenario}, rows)
        yield from lines({"scenario": scenario}, median, {"median Δ": rows.delta})


def delta_by_k(study: Study) -> Lines:
    smooths = study.by_k[["function", "true_edf", "k", "delta"]]
    groups = [
        *smooths.groupby("function", sort=False),
        ("all with true edf > 7", smooths[smooths.true_edf > 7]),
    ]
    for function, rows in groups:
        yield from lines(
            {"function": function}, median, {f"k = {k!s}": at.delta for k, at in rows.groupby("k")}
        )


def by_basis(study: Study) -> Lines:
    curves = study.curves[["method", "k", "basis", "discrepant", "delta"]]
    groups = [
        (f"{method}, k = {k}", rows) for (method, k), rows in curves.groupby(["method", "k"], sort=False)
    ]
    for name, rows in groups:
        each = list(rows.groupby("basis", sort=False))
        yield from lines(
            {"sample": name}, share, {f"{basis} discrepant": at.discrepant for basis, at in each}
        )
        yield from lines({"sample": name}, median, {f"{basis} median Δ": at.delta for basis, at in each})
    flags = measures.by_basis(study)["corpus"]
    yield from lines(
        {"sample": "corpus, refitted"}, share, {f"{basis} discrepant": flags[basis] for basis in flags}
    )


def exponential_law(study: Study) -> Lines:
    points = measures.law_points(study)
    for name, kept in (("all", points), ("true edf ≤ K'", points.loc[:, points.columns.to_numpy() >= 0])):
        for measure, found in measures.exponential_law(kept).items():
            yield {"settings": name, "measure": measure, "statistic": "fit", **found._asdict()}


def _samples(study: Study) -> dict[str, Sample]:
    return study.samples | {"beyond the paper": study.beyond}


def p_values(study: Study) -> Lines:
    for name, sample in _samples(study).items():
        models = sample.models[sample.models.discrepant]
        crossings = {
            "a p-value crosses 0.05": models.crosses,
            "one stops being significant": models.loses,
            "one becomes significant": models.gains,
        }
        yield from lines({"sample": name}, share, crossings)
        yield from lines({"sample": name}, median, {"median log10 ratio": sample.discrepant.log10_p_ratio})


def p_ratios(study: Study) -> Lines:
    for name, sample in _samples(study).items():
        yield from lines({"sample": name}, share, _p_bins(sample))


def null_smooths(study: Study) -> Lines:
    for (basis, method), rows in study.nulls.groupby(["basis", "method"], sort=False):
        rates = {f"k = {k}": at.rejects for k, at in rows.groupby("k")}
        yield from lines({"setting": f"alone, {basis}, {method}"}, share, rates)
    smooths = study.beyond.smooths
    for scenario, rows in smooths[smooths.null.astype(bool)].groupby("setting", sort=False):
        rates = {f"k = {DEFAULT_K}": rows.rejects, "at the limit": rows.log_p_limit < np.log(LEVEL)}
        yield from lines({"setting": scenario}, share, rates)


def aic_flips(study: Study) -> Lines:
    groups = [(name, sample.contests) for name, sample in study.samples.items()]
    for name, contests in [*groups, *study.beyond.contests.groupby("setting", sort=False)]:
        for kind, pairs in contests.groupby("kind", sort=False):
            shares = {
                "winner changes": pairs.flips,
                "changes, if discrepant": pairs.flips[pairs.discrepant],
                "right as fitted": pairs.right_before,
                "right at the limit": pairs.right_after,
                "changes that were right": pairs.right_after[pairs.flips],
            }
            yield from lines({"sample": name, "rival": kind}, share, shares)


def aic_shifts(study: Study) -> Lines:
    for name, sample in _samples(study).items():
        shifts = measures.aic_shifts(sample)
        for statistic in (mean, median):
            yield from lines(
                {"sample": name, "average": statistic.__name__},
                statistic,
                {part: shifts[part] for part in shifts.columns},
            )


def counts(study: Study) -> Lines:
    """Every model that was tried, by how its ladder ended."""
    corpus = with_columns(study.corpus_records.smooths, ["stop"])
    simulated = study.gaussian_records.smooths[["settled"]]
    parts = {
        "corpus": corpus[corpus.basis == PUBLISHED].drop_duplicates("setting"),
        "corpus, in tp, cr and ps": corpus[corpus.basis != PUBLISHED].drop_duplicates(["setting", "basis"]),
        "simulation": simulated,
        "beyond the paper": study.beyond_records.smooths.drop_duplicates(["setting", "unit"]),
    }
    for name, table in parts.items():
        rows = with_columns(table, ["problem", "stop", "settled"])
        fitted, cut_short = rows.problem.isna(), rows.stop.isin(["failed fit"])
        yield {
            "sample": name,
            "ladders": len(rows),
            "settled": int(rows.settled.isin([True]).sum()),
            "still moving at a cap": int((rows.settled.isin([False]) & ~cut_short).sum()),
            "cut short by a failed fit": int(cut_short.sum()),
            "left out": int((~fitted).sum()),
        }


def settings(study: Study) -> pd.DataFrame:
    """Means for every setting of the paper's simulation."""
    keys = ["function", "n", "noise", "basis", "method", "k"]
    groups = study.curves.groupby(keys, sort=False)
    kept = [
        "true_edf",
        "penalised",
        "edf",
        "edf_limit",
        "delta",
        "discrepant",
        "settled",
        "error",
        "error_limit",
    ]
    return groups[kept].mean().assign(replicates=groups.size()).reset_index()


def analyses(study: Study) -> pd.DataFrame:
    rows = study.corpus.smooths.rename(columns={"setting": "analysis"})
    found = [
        "smooth",
        "k",
        "edf",
        "edf_limit",
        "delta",
        "discrepant",
        "ratio",
        "k_check_p",
        "verdict",
        "stop",
    ]
    return rows[["analysis", *found, "field", "citation", "source"]]


def left_out(study: Study) -> pd.DataFrame:
    """Analyses, refits and rivals that could not be had, each with its reason."""
    parts = []
    for records in (study.corpus_records, study.beyond_records, study.audit_records):
        smooths = records.smooths.assign(basis="audit") if records is study.audit_records else records.smooths
        for table, part in ((smooths, "basis"), (records.rivals, "rival")):
            rows = with_columns(table, ["setting", "problem", part])
            rows = rows.loc[rows.problem.notna(), ["setting", part, "problem"]]
            parts.append(rows.set_axis(["analysis", "model", "reason"], axis=1))
    return pd.concat(parts)
