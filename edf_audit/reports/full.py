"""The full report of an audit: the answer first, then the evidence, the checklist and text to paste."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from importlib.metadata import version

from edf_audit.model.results import NEEDS_ACTION, Failure, ModelAudit, TermAudit
from edf_audit.reports import changes, numbers, paste, sections
from edf_audit.reports.blocks import Block, Bullets, Heading, Mark, Paragraph, Quote, Table, Title
from edf_audit.reports.checklist import checklist_table
from edf_audit.reports.headline import VERDICT_MARKS, cause_name, headline, sentence
from edf_audit.version import __version__

_MOST_SENTENCES = 5
_MOST_COEFFICIENTS = 100
_MOST_DRAWN = 30
_PRIMER = (
    "k is the most flexibility that a smooth is allowed, and its effective degrees of freedom (edf) are how "
    "much it uses: 1 is a straight line. The ratio is the share used, from 0 to 1."
)
_LIMIT = " The limit is the same model, refitted with ever larger k until little more changes."
_FIGURE_KEY = (
    "Curves are on the link scale, with 95% bands, partial residuals (dots, less any far outside) and a rug "
    "of the data. With each is its edf against k: a line that follows the ceiling is held back by k, and "
    "one that levels off is not. The orange dot is the model as fitted."
)
_SURFACE_KEY = " Surfaces are blank far from the data, and hold any third covariate at its median."
_CAUSE_MARKS = {
    "found": Mark("found", "bad"),
    "not_found": Mark("not found", "good"),
    "not_checked": Mark("not checked", "warn"),
    "allowed_for": Mark("does not arise", "neutral"),
}


def full_report(models: Sequence[ModelAudit], failures: Sequence[Failure], figures: bool) -> list[Block]:
    blocks = _contents(models, failures) if len(models) + len(failures) > 1 else []
    return blocks + [block for model in models for block in model_report(model, figures)]


def model_report(model: ModelAudit, figures: bool) -> list[Block]:
    return [
        *_opening(model),
        *_smooths(model, figures),
        *_consequences(model),
        *_causes(model),
        Heading("Reviewer checklist"),
        checklist_table(model),
        *_text_to_paste(model),
        *_as_read(model),
    ]


def _contents(models: Sequence[ModelAudit], failures: Sequence[Failure]) -> list[Block]:
    rows: list[list[str | Mark]] = []
    for model in models:
        banner = headline(model)
        rows.append(
            [model.name, Mark("act" if model.needs_action else "no change", banner.tone), banner.text]
        )
    rows += [[failure.name, Mark("not audited", "bad"), failure.message] for failure in failures]
    return [Title(f"{len(rows)} models"), Table(["model", "status", "finding"], "llp", rows)]


def _opening(model: ModelAudit) -> list[Block]:
    sentences = changes.change_sentences(model, _MOST_SENTENCES)
    changed: list[Block] = [Paragraph("With a larger k:"), Bullets(sentences)] if sentences else []
    return [
        Title(sections.title(model)),
        headline(model),
        *changed,
        *sections.verdicts(model),
        Paragraph(_PRIMER + _LIMIT * model.refitted, aside=True),
    ]


def _smooths(model: ModelAudit, figures: bool) -> list[Block]:
    blocks: list[Block] = [Heading("Each smooth")]
    if not (figures and model.refitted):
        rows: list[list[str | Mark]] = [
            [t.summary.label, VERDICT_MARKS[t.verdict], _account(t)] for t in model.terms
        ]
        return [*blocks, Table(["smooth", "verdict", "why"], "llp", rows)]

    from edf_audit.reports.figures import pictures, term_panels

    drawn = sorted(model.terms, key=lambda term: term.verdict not in NEEDS_ACTION)[:_MOST_DRAWN]
    cut = f" Only {_MOST_DRAWN} smooths are drawn, those that need action first."
    surfaces = _SURFACE_KEY * any(term.curve and len(term.curve.axes) > 1 for term in drawn)
    blocks.append(Paragraph(_FIGURE_KEY + surfaces + cut * (len(drawn) < len(model.terms)), aside=True))
    for term in model.terms:
        heading = f"{term.summary.label}: {VERDICT_MARKS[term.verdict].text}"
        blocks += [Heading(heading, minor=True), Paragraph(_account(term))]
        if term in drawn and (panels := term_panels(term, model.options.threshold)):
            blocks.append(pictures(panels))
    return blocks


def _account(term: TermAudit) -> str:
    parts = [sentence(term.reason)]
    if len(term.ladder) > 1:
        rungs = [f"{rung.edf:.1f} at k = {numbers.size(rung.k)}" for rung in term.ladder]
        parts.append(f"Refitted, its edf is {numbers.listing(rungs)}.")
    if term.edf_allowing is not None and term.verdict != "unresolved":
        parts.append(f"Allowing for the faults below, the edf at the limit is {term.edf_allowing:.1f}.")
    if term.k_index is not None and term.k_check_p is not None:
        parts.append(
            f"k.check gives an index of {term.k_index:.2f} (p-value {numbers.resampled_p(term.k_check_p)})."
        )
    return " ".join(parts)


def _consequences(model: ModelAudit) -> list[Block]:
    if not changes.climbed(model):
        return sections.held_out(model)
    key = "A curve's move is its largest distance from the curve as fitted, in standard errors (SE)."
    return [
        Heading("As fitted, and at the limit"),
        Paragraph(key, aside=True),
        *sections.change_tables(model, _MOST_COEFFICIENTS),
        *sections.held_out(model),
    ]


def _causes(model: ModelAudit) -> list[Block]:
    if not model.causes:
        return []
    rows: list[list[str | Mark]] = [
        [cause_name(cause).capitalize(), _CAUSE_MARKS[cause.status], sections.account(cause)]
        for cause in sorted(model.causes, key=lambda cause: list(_CAUSE_MARKS).index(cause.status))
    ]
    key = "Each of these can make a larger k seem to fit better, when raising k would only fit noise."
    return [
        Heading("Faults that look like a small k"),
        Paragraph(key, aside=True),
        Table(["fault", "status", "evidence"], "llp", rows),
    ]


def _text_to_paste(model: ModelAudit) -> list[Block]:
    methods, request = paste.methods_text(model), paste.request_text(model)
    corrected, next_step = sections.correction(model), sections.next_step(model)
    parts: dict[str, Block | None] = {
        "The corrected model": corrected,
        "To settle it": next_step,
        "For the methods section": Quote(methods) if methods else None,
        "Request to the authors": Quote(request) if request else None,
    }
    blocks = [block for name, part in parts.items() if part for block in (Heading(name, minor=True), part)]
    return [Heading("Text to paste"), *blocks] if blocks else []


def _as_read(model: ModelAudit) -> list[Block]:
    fit, options = model.summary, model.options
    reproduced = {True: "yes", False: "no", None: None if model.source == "formula" else "not tried"}
    facts = {
        "Source": sections.source_name(model),
        "Family": fit.family and fit.family + (f", {fit.link} link" if fit.link else ""),
        "Criterion": fit.method,
        "Bases": "; ".join(f"{t.summary.label}: {t.summary.basis}" for t in model.terms if t.summary.basis),
        "Rows": fit.n and f"{fit.n:,} used, {model.rows_dropped:,} dropped",
        "Total edf": fit.edf_total and numbers.fixed(fit.edf_total),
        "Saved fit reproduced": reproduced[model.reproduced],
        "Order in time": options.time,
        "Groups": options.group,
        "Settings": f"threshold {options.threshold:g}, tolerance {options.tolerance:g}, "
        f"largest k {options.max_k or 'automatic'}, seed {options.seed}",
        "Versions": f"edf-audit {__version__}, Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, SciPy {version('scipy')}",
    }
    return [
        Heading("The model as it was read"),
        *([sections.code(model, model.formula)] if model.formula else []),
        Table(["", ""], "lp", [[name, value] for name, value in facts.items() if value]),
        *([Bullets(model.notes)] if model.notes else []),
    ]
