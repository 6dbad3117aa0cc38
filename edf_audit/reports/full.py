"""The full report of an audit: the answer first, then the evidence, the checklist and text to paste."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from importlib.metadata import version

from edf_audit.model.results import NEEDS_ACTION, Failure, ModelAudit, TermAudit
from edf_audit.reports import changes, faults, numbers, paste, readings, sections
from edf_audit.reports.blocks import Block, Bullets, Heading, Mark, Paragraph, Quote, Table, Title
from edf_audit.reports.checklist import checklist_table
from edf_audit.reports.headline import VERDICT_MARKS, headline
from edf_audit.reports.reasons import reason
from edf_audit.reports.terms import library, name_of
from edf_audit.version import __version__

_MOST_SENTENCES = 5
_MOST_COEFFICIENTS = 100
_MOST_DRAWN = 30
_PRIMER = (
    "k is the most flexibility that a smooth is allowed, and its effective degrees of freedom (edf) are how "
    "much it uses: 1 is a straight line. The ratio is the share used, from 0 to 1."
)
_LARGE_K = (
    " The figures for a large k come from the same model, refitted with ever larger k until little more "
    "changes. A gain is how much one smooth's larger basis lowers the misfit, less a charge for its extra "
    "edf, with the other smooths large. It is not a change in the model's AIC."
)
_FIGURE_KEY = (
    "Curves are on the link scale, with 95% bands, partial residuals (dots, less any far outside) and a rug "
    "of the data. With each is its edf against k: a line that follows the ceiling is held back by k, and "
    "one that levels off is not. The orange dot is the model as fitted."
)
_SURFACE_KEY = " Surfaces are blank far from the data, and hold any third covariate at its median."
_CHECK_MARKS = {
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
        *_checks(model),
        Heading("Reviewer checklist"),
        checklist_table(model),
        *_text_to_paste(model),
        *_as_read(model),
    ]


def _contents(models: Sequence[ModelAudit], failures: Sequence[Failure]) -> list[Block]:
    rows: list[list[str | Mark]] = []
    for model in models:
        banner = headline(model)
        status = "act" if model.needs_action else "untested" if model.untested else "no change"
        rows.append([model.name, Mark(status, banner.tone), banner.text])
    rows += [[failure.name, Mark("not audited", "bad"), failure.message] for failure in failures]
    return [Title(f"{len(rows)} models"), Table(["model", "status", "finding"], "llp", rows)]


def _opening(model: ModelAudit) -> list[Block]:
    sentences = changes.change_sentences(model, _MOST_SENTENCES)
    changed: list[Block] = (
        [Paragraph(f"{sections.changes_heading(model)}:"), Bullets(sentences)] if sentences else []
    )
    return [
        Title(sections.title(model)),
        headline(model),
        *changed,
        *sections.verdicts(model),
        Paragraph(_PRIMER + _LARGE_K * model.refitted, aside=True),
    ]


def _smooths(model: ModelAudit, figures: bool) -> list[Block]:
    blocks: list[Block] = [Heading("Each smooth")]
    if not (figures and model.refitted):
        rows: list[list[str | Mark]] = [
            [name_of(t), VERDICT_MARKS[t.verdict], _account(model, t)] for t in model.terms
        ]
        return [*blocks, Table(["smooth", "verdict", "why"], "llp", rows)]

    from edf_audit.reports.figures import pictures, term_panels

    drawn = sorted(model.terms, key=lambda term: term.verdict not in NEEDS_ACTION)[:_MOST_DRAWN]
    cut = f" Only {_MOST_DRAWN} smooths are drawn, those that need action first."
    surfaces = _SURFACE_KEY * any(t.refit and t.refit.curve and len(t.refit.curve.axes) > 1 for t in drawn)
    blocks.append(Paragraph(_FIGURE_KEY + surfaces + cut * (len(drawn) < len(model.terms)), aside=True))
    for term in model.terms:
        heading = f"{name_of(term)}: {VERDICT_MARKS[term.verdict].text}"
        blocks += [Heading(heading, minor=True), Paragraph(_account(model, term))]
        if term in drawn and (panels := term_panels(model, term)):
            blocks.append(pictures(panels))
    return blocks


def _account(model: ModelAudit, term: TermAudit) -> str:
    parts, refit, k_check = [reason(model, term)], term.refit, term.k_check
    if refit and len(refit.ladder) > 1:
        rungs = [f"{rung.edf:.1f} at k = {numbers.size(rung.k)}" for rung in refit.ladder]
        parts.append(f"Refitted, its edf is {numbers.listing(rungs)}.")
    if refit and refit.gain_allowing and term.verdict != "unresolved":
        parts.append(
            f"Allowing for the faults below, a large k gives an edf of {refit.gain_allowing.edf:.1f}."
        )
    if k_check and k_check.index is not None and k_check.p_value is not None:
        p_value = numbers.resampled_p(k_check.p_value)
        parts.append(f"k.check gives an index of {k_check.index:.2f} (p-value {p_value}).")
    return " ".join(parts)


def _consequences(model: ModelAudit) -> list[Block]:
    if not (later := readings.later_readings(model)):
        return sections.held_out(model)
    key = (
        "A curve's move is its largest distance from the curve as fitted, in standard errors (SE) and as a "
        "share of the curve's range. A ! marks a p-value that crosses 0.05."
    )
    return [
        Heading("As fitted, with a large k, and repaired" if len(later) > 1 else "As fitted, and refitted"),
        Paragraph(key, aside=True),
        *sections.change_tables(model, _MOST_COEFFICIENTS),
        *sections.other_reading(model, _MOST_COEFFICIENTS),
        *sections.held_out(model),
    ]


def _checks(model: ModelAudit) -> list[Block]:
    if not model.checks:
        return []
    rows: list[list[str | Mark]] = [
        [
            faults.fault_name(check.name).capitalize(),
            _CHECK_MARKS[check.status],
            sections.account(model, check),
        ]
        for check in sorted(model.checks, key=lambda check: list(_CHECK_MARKS).index(check.status))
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
        "The repaired model": corrected,
        "To settle it": next_step,
        "For the methods section": Quote(methods) if methods else None,
        "Request to the authors": Quote(request) if request else None,
    }
    blocks = [block for name, part in parts.items() if part for block in (Heading(name, minor=True), part)]
    return [Heading("Text to paste"), *blocks] if blocks else []


def _as_read(model: ModelAudit) -> list[Block]:
    fit, options = model.summary, model.options
    reproduced = {True: "yes", False: "no", None: "not tried" if library(model).has_saved_fit else None}
    facts = {
        "Source": library(model).title,
        "Family": fit.family and fit.family + (f", {fit.link} link" if fit.link else ""),
        "Criterion": fit.method,
        "Bases": "; ".join(f"{name_of(t)}: {t.summary.basis}" for t in model.terms if t.summary.basis),
        "Rows": fit.n and f"{fit.n:,} used, {model.rows_dropped:,} dropped",
        "Total edf": fit.edf_total and numbers.fixed(fit.edf_total),
        "Saved fit reproduced": reproduced[model.reproduced],
        "Order in time": options.time,
        "Groups": options.group,
        "Coordinates": ", ".join(options.space),
        "Settings": f"threshold {options.threshold:g}, tolerance {options.tolerance:g}, "
        f"largest k {options.max_k or 'automatic'}, seed {options.seed}",
        "Versions": f"edf-audit {__version__}, Python {platform.python_version()}, "
        f"NumPy {version('numpy')}, SciPy {version('scipy')}",
    }
    return [
        Heading("The model as it was read"),
        *([sections.code(model, model.formula)] if model.formula else []),
        Table(["", ""], "lp", [[name, value] for name, value in facts.items() if value]),
        *([Bullets(notes)] if (notes := sections.notes(model)) else []),
    ]
