"""The short account of an audit that terminals and notebooks show, and that a report builds on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from edf_audit.model.checks import Check
from edf_audit.model.results import NEEDS_ACTION, ModelAudit, TermAudit
from edf_audit.reports import changes, faults, numbers, readings, remedies
from edf_audit.reports.blocks import Block, Bullets, Code, Heading, Mark, Paragraph, Table, Title
from edf_audit.reports.checklist import requests
from edf_audit.reports.headline import VERDICT_MARKS, headline
from edf_audit.reports.reasons import reason
from edf_audit.reports.terms import k_check_p, labels, library, name_of

_MOST_SENTENCES = 3
_MOST_COEFFICIENTS = 12
_SURPRISING_RISE = 2.0  # in edf, beside the verdict adequate


def summary(models: Sequence[ModelAudit]) -> list[Block]:
    return [block for model in models for block in _model_summary(model)]


def _model_summary(model: ModelAudit) -> list[Block]:
    blocks: list[Block] = [Title(title(model)), headline(model), *verdicts(model), *_reasons(model)]
    blocks += _list(changes_heading(model), changes.change_sentences(model, _MOST_SENTENCES))
    blocks += [*change_tables(model, _MOST_COEFFICIENTS), *other_reading(model, _MOST_COEFFICIENTS)]
    blocks += [
        *held_out(model),
        *_list("Faults that look like a small k", _checks(model)),
        *_list("Notes", notes(model)),
    ]
    if library(model).second_hand:
        blocks += _list("Ask the authors to", [f"{text}." for text in requests(model)])
    for heading, text in (("To settle it", next_step(model)), ("Code to paste", correction(model))):
        blocks += [Heading(heading), text] if text else []
    return blocks


def notes(model: ModelAudit) -> list[str]:
    obstacle = None if model.refitted else model.obstacle
    return [f"Not refitted: {numbers.sentence(obstacle)}", *model.notes] if obstacle else list(model.notes)


def title(model: ModelAudit) -> str:
    fit = model.summary
    facts = [library(model).title, fit.family, fit.n and f"n = {fit.n:,}"]
    return f"{model.name} ({', '.join(fact for fact in facts if fact)})"


def code(model: ModelAudit, text: str) -> Code:
    if any(line.startswith("edf-audit ") for line in text.split("\n")):
        return Code(text, "console")
    return Code(text, library(model).language)


def edf(term: TermAudit) -> str:
    approximate = term.summary.edf is not None and not term.summary.edf_exact
    return "~" * approximate + numbers.fixed(term.summary.edf)


def verdicts(model: ModelAudit) -> list[Block]:
    """The table of smooths, less the columns that no smooth has a value for."""
    terms = model.terms
    columns: list[tuple[str, str, Sequence[str | Mark]]] = [
        ("smooth", "l", [name_of(term) for term in terms]),
        ("verdict", "l", [VERDICT_MARKS[term.verdict] for term in terms]),
        ("k", "r", [numbers.size(term.summary.k) + "?" * term.summary.k_assumed for term in terms]),
        ("use k" if model.refitted else "try k", "r", [_new_size(model, term) for term in terms]),
        ("edf", "r", [edf(term) for term in terms]),
        ("edf, large k", "r", [_edf_limit(term) for term in terms]),
        ("ratio", "r", [numbers.fixed(term.ratio) for term in terms]),
        ("2 edf + 5", "r", [_heuristic(model, term) for term in terms]),
        (
            "k.check p",
            "r",
            [numbers.resampled_p(None if term.refit else k_check_p(term)) for term in terms],
        ),
    ]
    kept = [column for column in columns if any(cell != numbers.MISSING for cell in column[2])]
    if not kept:
        return []
    header, align, cells = zip(*kept, strict=True)
    table = Table(header, "".join(align), list(zip(*cells, strict=True)))
    key = []
    if "2 edf + 5" in header:
        key.append("A published rule of thumb asks for a k of at least 2 edf + 5.")
    if any(term.summary.k_assumed for term in terms):
        key.append("? is a k that was not reported, so mgcv's default is assumed.")
    if any(edf(term).startswith("~") for term in terms):
        key.append("~ is an approximate edf.")
    if any(_edf_limit(term).endswith("+") for term in terms):
        key.append("+ is an edf that had not settled at the largest k tried.")
    return [table, Paragraph(" ".join(key), aside=True)] if key else [table]


def changes_heading(model: ModelAudit) -> str:
    return (
        "What changes in the repaired model" if readings.repaired(model) else "What changes with a larger k"
    )


def change_tables(model: ModelAudit, most: int) -> list[Block]:
    later = readings.later_readings(model)
    return changes.tables([readings.as_fitted(model), *later], most) if later else []


def other_reading(model: ModelAudit, most: int) -> list[Block]:
    """For data that cannot tell a rough curve from correlated errors."""
    if not (model.repaired and (rough := model.repaired.rough_curve)):
        return []
    both = [
        readings.concluded(model, model.repaired.conclusions, "correlated errors"),
        readings.concluded(model, rough.conclusions, "rough curve"),
    ]
    choice = (
        "Only knowledge of the subject can choose. The repaired model has correlated errors; the other is:"
    )
    return [
        Heading("Correlated errors, or a rough curve"),
        Paragraph(changes.agreement(*both)),
        *changes.tables(both, most, moves=False),
        Paragraph(choice),
        code(model, rough.code),
    ]


def held_out(model: ModelAudit) -> list[Block]:
    if not model.held_out:
        return []
    return [
        Heading(f"Held-out score over {model.options.cv} folds (a higher log score is better)"),
        changes.held_out_table(model.held_out, "rung"),
    ]


def account(model: ModelAudit, check: Check) -> str:
    return " ".join(filter(None, [faults.evidence(model, check), remedies.remedy(model, check)]))


def next_step(model: ModelAudit) -> Code | None:
    return code(model, model.next_step) if model.next_step and not model.refitted else None


def correction(model: ModelAudit) -> Code | None:
    """The recommended model, if it is not simply the model as fitted."""
    text = remedies.recommended(model)
    return code(model, text) if text and text != model.formula else None


def _list(heading: str, items: Sequence[str]) -> list[Block]:
    return [Heading(heading), Bullets(items)] if items else []


def _new_size(model: ModelAudit, term: TermAudit) -> str:
    """The repaired model's, where some remedy has taken the place of a larger k."""
    size = term.refit.recommended_k if term.refit else None
    if model.repaired and remedies.beyond_k(model):
        counterpart = model.repaired.conclusions.counterpart(term.summary.label)
        size = counterpart.k if counterpart else None
    return numbers.size(None if size == term.summary.k else size)


def _heuristic(model: ModelAudit, term: TermAudit) -> str:
    return numbers.fixed(term.summary.heuristic_k if library(model).second_hand else None, 0)


def _edf_limit(term: TermAudit) -> str:
    refit = term.refit
    return numbers.fixed(refit.edf_limit) + "+" * (not refit.stabilised) if refit else numbers.MISSING


def _reasons(model: ModelAudit) -> list[Block]:
    """Why, for the smooths where the table does not say it all. Smooths with one reason share a line."""
    groups = defaultdict(list)
    for term in model.terms:
        rise = term.refit.edf_limit - (term.summary.edf or 0) if term.refit else 0
        surprising = term.verdict == "adequate" and rise > _SURPRISING_RISE
        if (
            surprising
            or (term.refit and term.refit.obstruction)
            or term.verdict in (*NEEDS_ACTION, "at_limit")
        ):
            groups[reason(model, term)].append(term)
    items = [f"{labels(terms)}: {why}" for why, terms in groups.items()]
    return [Bullets(items)] if items else []


def _checks(model: ModelAudit) -> list[str]:
    items = [f"Found: {faults.fault_name(c.name)}. {account(model, c)}" for c in faults.found(model)]
    if absent := faults.with_status(model, "not_found"):
        items.append(f"Checked and not found: {'; '.join(map(faults.scope, absent))}.")
    unchecked = faults.with_status(model, "not_checked")
    return items + [f"Not checked: {faults.fault_name(c.name)}. {account(model, c)}" for c in unchecked]
