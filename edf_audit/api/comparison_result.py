"""What ``compare`` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from edf_audit.api.result import Findings, Result
from edf_audit.comparing.results import Comparison
from edf_audit.reports.blocks import Block
from edf_audit.reports.comparison import comparison_document, comparison_rows, comparison_summary

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult(Findings):
    """Models compared as fitted and at the limit of a large k."""

    comparison: Comparison

    @property
    def ranking_changed(self) -> bool:
        return self.comparison.ranking.changed

    @property
    def table(self) -> DataFrame:
        """One row a model."""
        return self._table()

    @property
    def audits(self) -> Result:
        """Each model's own audit."""
        return Result(tuple(entry.audit for entry in self.comparison.entries), inputs=self.inputs)

    def to_dict(self) -> dict[str, Any]:
        return comparison_document(self.comparison)

    def blocks(self) -> list[Block]:
        return comparison_summary(self.comparison)

    def _report_blocks(self, figures: bool) -> list[Block]:
        from edf_audit.reports.full import model_report

        each = (model_report(entry.audit, figures) for entry in self.comparison.entries)
        return self.blocks() + [block for blocks in each for block in blocks]

    def rows(self) -> list[dict[str, Any]]:
        return comparison_rows(self.comparison)
