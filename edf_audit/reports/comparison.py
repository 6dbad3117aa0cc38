"""A comparison of models, in words and tables, and as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from edf_audit.comparing.results import TIE, Comparison, Criteria, Entry, Match, Ranking, Validation
from edf_audit.reports import numbers, records
from edf_audit.reports.blocks import Banner, Block, Bullets, Heading, Paragraph, Table, Title
from edf_audit.reports.changes import held_out_table
from edf_audit.reports.faults import fault_names, found
from edf_audit.reports.terms import having, labels


def comparison_summary(comparison: Comparison) -> list[Block]:
    entries = comparison.entries
    blocks: list[Block] = [
        Title(f"Comparison of {len(entries)} models"),
        _banner(comparison),
        Bullets([_introduction(entry) for entry in entries]),
        *_criterion(entries, "aic", comparison.ranking),
        *_criterion(entries, "bic", comparison.bic_ranking),
        *_validation(comparison, comparison.validation, "as fitted"),
        *_validation(comparison, comparison.validation_limit, "with a large k"),
    ]
    for match in comparison.matches:
        blocks += _match(entries, match)
    return [*blocks, Heading("Notes"), Bullets(comparison.notes)] if comparison.notes else blocks


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    rows = comparison_rows(comparison)
    every = [entry.label for entry in comparison.entries]
    return records.document(
        ranking_changed=comparison.ranking.changed,
        ranking=asdict(comparison.ranking),
        bic_ranking=comparison.bic_ranking and asdict(comparison.bic_ranking),
        folds=comparison.folds,
        held_out=comparison.validation and asdict(comparison.validation),
        held_out_limit=comparison.validation_limit and asdict(comparison.validation_limit),
        matched_edf=[
            asdict(match)
            | {"reached": dict(zip(every, match.reached, strict=True)), "unreachable": _missed(every, match)}
            for match in comparison.matches
        ],
        notes=comparison.notes,
        models=[
            records.model_record(entry.audit) | row
            for entry, row in zip(comparison.entries, rows, strict=True)
        ],
    )


def comparison_rows(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        records.strict(
            {"label": entry.label, "name": entry.audit.name}
            | _state(entry.label, entry.edf, entry.criteria, comparison.validation, "")
            | _state(
                entry.label, entry.edf_limit, entry.criteria_limit, comparison.validation_limit, "_limit"
            )
            | dict(zip(("likelihood_change", "aic_penalty_change"), _split(entry, "aic"), strict=True))
            | {"bic_penalty_change": _split(entry, "bic")[1]}
        )
        for entry in comparison.entries
    ]


def _state(
    label: str, edf: float, criteria: Criteria | None, validation: Validation | None, suffix: str
) -> dict[str, Any]:
    score = next((score for score in validation.scores if score.label == label), None) if validation else None
    fields: dict[str, Any] = {"edf_total": edf}
    fields |= {name: criteria and getattr(criteria, name) for name in ("log_likelihood", "df", "aic", "bic")}
    fields |= {name: score and getattr(score, name) for name in ("log_score", "squared_error")}
    return {name + suffix: value for name, value in fields.items()}


def _split(entry: Entry, criterion: str) -> tuple[float | None, float | None]:
    """The change in a criterion as k is raised: its part from -2 log likelihood, and the rest."""
    before, after = entry.criteria, entry.criteria_limit
    if before is None or after is None:
        return None, None
    likelihood = -2 * (after.log_likelihood - before.log_likelihood)
    return likelihood, getattr(after, criterion) - getattr(before, criterion) - likelihood


def _banner(comparison: Comparison) -> Banner:
    ranking = comparison.ranking
    before, after, criterion = ranking.as_fitted[0], ranking.at_limit[0], ranking.criterion
    at_limit = sorted(entry.criteria_limit.aic for entry in comparison.entries if entry.criteria_limit)
    tied = criterion == "AIC" and at_limit[1] - at_limit[0] < TIE
    tie = f"cannot separate {after} from {ranking.at_limit[1]} with a large k"
    details = _caveats(comparison)
    if not ranking.changed:
        best = f": {after} is best by {criterion}" if before == after and not tied else ""
        details = [f"{criterion} {tie}."] * tied + details
        return Banner(f"The ranking survives a larger k{best}.", "warn" if details else "good", details)
    if before == after and not tied:
        answer = f"The ranking changes with a larger k, though {after} stays best by {criterion}."
        return Banner(answer, "warn", details)
    answer = f"{criterion} prefers {before} as fitted, and {tie if tied else f'{after} with a large k'}."
    return Banner(f"The ranking changes with a larger k: {answer}", "bad", details)


def _caveats(comparison: Comparison) -> list[str]:
    ranking, by_bic, caveats = comparison.ranking, comparison.bic_ranking, []
    if not ranking.changed and ranking.as_fitted != ranking.at_limit:
        caveats.append("Models that swap places are all but tied.")
    if by_bic and by_bic.at_limit[0] != ranking.at_limit[0]:
        caveats.append(f"With a large k the stricter BIC prefers {by_bic.at_limit[0]}.")
    if any(found(entry.audit) for entry in comparison.entries):
        caveats.append("Faults other than k were found, which can flatter the more flexible model.")
    return caveats


def _introduction(entry: Entry) -> str:
    audit = entry.audit
    findings = [f"total edf {entry.edf:.1f} as fitted, {entry.edf_limit:.1f} with a large k"]
    if small := having(audit, "too_small"):
        findings.append(f"k is too small for {labels(small)}")
    if unresolved := having(audit, "unresolved"):
        findings.append(f"unresolved for {labels(unresolved)}")
    if faults := found(audit):
        findings.append(f"a problem with {fault_names(faults)}")
    return f"{entry.label} is {audit.name} ({'; '.join(findings)})."


def _criterion(entries: Sequence[Entry], name: str, ranking: Ranking | None) -> list[Block]:
    if ranking is None or ranking.criterion != name.upper():
        return []
    rows = [
        [
            entry.label,
            numbers.fixed(getattr(entry.criteria, name), 1),
            numbers.fixed(getattr(entry.criteria_limit, name), 1),
            *map(numbers.signed, _split(entry, name)),
            f"{ranking.as_fitted.index(entry.label) + 1} then {ranking.at_limit.index(entry.label) + 1}",
        ]
        for entry in entries
    ]
    header = ["model", "as fitted", "large k", "from likelihood", "from penalty", "rank"]
    return [
        Heading(f"{ranking.criterion} (lower is better), and where its change comes from"),
        Table(header, "lrrrrr", rows),
    ]


def _validation(comparison: Comparison, validation: Validation | None, state: str) -> list[Block]:
    if validation is None:
        return []
    measure = "squared error" if comparison.by_squared_error else "log score"
    return [
        Heading(f"Held out over {comparison.folds} folds, {state} (best {measure} first)"),
        held_out_table(validation.scores, "model"),
        Paragraph(f"The simplest model within one standard error of the best is {validation.simplest}."),
    ]


def _missed(every: Sequence[str], match: Match) -> list[str]:
    return [label for label in every if all(score.label != label for score in match.scores)]


def _match(entries: Sequence[Entry], match: Match) -> list[Block]:
    reached = {entry.label: edf for entry, edf in zip(entries, match.reached, strict=True)}
    blocks: list[Block] = [Heading(f"Held out at a total edf of {match.target:g} (best first)")]
    if match.scores:
        table = held_out_table(match.scores, "model")
        rows = [[row[0], numbers.fixed(reached[str(row[0])]), *row[1:]] for row in table.rows]
        blocks.append(Table([table.header[0], "edf", *table.header[1:]], table.align + "r", rows))
    missed = [
        f"{label} cannot reach it: "
        + (
            f"its k allows at most {reached[label]:.2f}."
            if reached[label] < match.target
            else f"its unpenalised part alone has {reached[label]:.2f}."
        )
        for label in _missed(list(reached), match)
    ]
    return [*blocks, Bullets(missed)] if missed else blocks
