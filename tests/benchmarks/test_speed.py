"""The benchmark's own workings. Nothing here needs R or asserts a time."""

from pathlib import Path

import pytest

from benchmarks.speed.peers import Refits
from benchmarks.speed.sections import SECTIONS
from benchmarks.speed.tables import replace_section
from benchmarks.speed.workloads import FEW, KINDS, LARGEST, WIDE


@pytest.mark.parametrize("workload", [*WIDE[1:], *LARGEST[1:3], *KINDS[-2:]], ids=lambda w: w.name)
def test_each_workload_is_a_model_that_can_be_fitted(workload):
    (audit,) = workload.audit(workload.with_rows(750).simulate(0), refit=False).models
    assert audit.summary.edf_total > 2


def test_only_the_braced_sizes_grow():
    assert WIDE[-1].formula(2) == "y ~ te(u, v, t, d=c(2, 1), k=c(50, 10))"


def test_the_gap_is_taken_at_the_largest_k_that_both_fitted():
    (audit,) = FEW[0].audit(FEW[0].simulate(0)).models
    ours = [rung.edf for rung in audit.terms[0].refit.ladder]
    assert Refits(1.0, [[ours[0] + 5], [ours[1] - 0.25]]).gap(audit, [1, 2]) == pytest.approx(0.25)


def test_the_page_has_a_place_for_every_table(tmp_path):
    page = tmp_path / "speed.md"
    page.write_bytes((Path(__file__).parents[2] / "docs" / "speed.md").read_bytes())
    for text in ("stale", "fresh"):
        for name in SECTIONS:
            replace_section(page, name, f"{text} {name}")
    written = page.read_text(encoding="utf-8")
    assert all(f"fresh {name}" in written for name in SECTIONS)
    assert "stale" not in written and "## Method" in written
