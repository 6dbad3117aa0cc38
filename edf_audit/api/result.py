"""What the library returns: the findings, and every way to show them."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edf_audit.model.errors import EdfAuditError
from edf_audit.model.results import Failure, ModelAudit
from edf_audit.reports import records, sections
from edf_audit.reports.blocks import Block
from edf_audit.reports.terminal import render_terminal

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Findings(ABC):
    """What audits and comparisons share: printing, notebook display, JSON and reports."""

    inputs: tuple[Path, ...] = field(default=(), kw_only=True)  # files that a report may not replace

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The document that ``--json`` prints."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """What ``print`` and notebooks show, before it is laid out."""

    @abstractmethod
    def _report_blocks(self, figures: bool) -> list[Block]: ...

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """The main table as plain data."""

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write a report, as HTML, Markdown or CSV according to the name, and return its path."""
        from edf_audit.reports import files

        path = Path(path)
        files.check_destination(path, self.inputs)
        files.write_whole(path, self._report_text(files.report_format(path)))
        return path

    def _report_text(self, kind: str) -> str:
        from edf_audit.reports import html, markdown, spreadsheet

        if kind == "csv":
            return spreadsheet.render_csv(self.rows())
        if kind == "markdown":
            return markdown.render_markdown(self._report_blocks(figures=False))
        return html.render_page(self._report_blocks(figures=True))

    def _table(self) -> DataFrame:
        from pandas import DataFrame

        return DataFrame(self.rows())

    def __repr__(self) -> str:
        return render_terminal(self.blocks())

    def _repr_html_(self) -> str:
        from edf_audit.reports.html import render_fragment

        return render_fragment(self.blocks())


@dataclass(frozen=True, eq=False, repr=False)
class Result(Findings):
    """The audit of one or more models."""

    models: tuple[ModelAudit, ...]
    failures: tuple[Failure, ...] = ()

    @property
    def needs_action(self) -> bool:
        """Whether some smooth is flagged, too_small or unresolved."""
        return any(model.needs_action for model in self.models)

    @property
    def untested(self) -> bool:
        """Whether some smooth could not be tested although its data were at hand."""
        return any(model.untested for model in self.models)

    @property
    def terms(self) -> DataFrame:
        """One row a smooth."""
        return self._table()

    def repaired(self, name: str | int | None = None) -> Any:
        """The repaired model, fitted, with ``predict``. Where nothing changes, that is the model as it was.

        It is pyGAM's or statsmodels' own object where that can predict from the original columns. With
        several models, give the ``name`` of one, or its position in ``models``.
        """
        from edf_audit.repairing.prediction import fitted_model

        chosen = [model for position, model in enumerate(self.models) if name in (None, model.name, position)]
        if len(chosen) != 1:
            names = ", ".join(repr(model.name) for model in self.models)
            raise EdfAuditError(f"give the name or the position of exactly one of these models: {names}")
        if chosen[0].recipe is None:
            raise EdfAuditError(f"{chosen[0].name} was not refitted, so there is no repaired model")
        return fitted_model(chosen[0].recipe)

    def plot(self, labels: str | Sequence[str] | None = None) -> Figure:
        """Each smooth's curves and ladder, or only the smooths named. Without a refit, the ratios."""
        from edf_audit.reports.figures import overview

        return overview(self.models, [labels] if isinstance(labels, str) else labels)

    def to_dict(self) -> dict[str, Any]:
        return records.audit_document(self.models, self.failures)

    def blocks(self) -> list[Block]:
        return sections.summary(self.models)

    def _report_blocks(self, figures: bool) -> list[Block]:
        from edf_audit.reports.full import full_report

        return full_report(self.models, self.failures, figures)

    def rows(self) -> list[dict[str, Any]]:
        return records.term_rows(self.models)
