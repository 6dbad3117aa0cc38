"""The benchmark's own workings. Nothing here needs R or asserts a time."""

from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.speed.ladders import CORE, OTHERS
from benchmarks.speed.peers import Refits
from benchmarks.speed.sections import SECTIONS
from benchmarks.speed.tables import Race, races, replace_section
from benchmarks.speed.workloads import LADDER, W1


@pytest.mark.parametrize("workload", [c.workload for c in (*CORE, *OTHERS)], ids=lambda w: w.name)
def test_each_workload_makes_the_ladder_climb(workload):
    small = replace(workload, rows=600, levels=min(workload.levels, 20))
    ladder = small.audit(small.simulate(0)).terms[0].ladder
    assert ladder[-1].edf > ladder[0].edf + 1


def test_the_gap_is_taken_at_the_largest_k_that_both_fitted():
    audit = W1.audit(W1.simulate(0))
    ours = [rung.edf for rung in audit.terms[0].ladder]
    theirs = Refits(1.0, [[ours[0] + 5], [ours[1] - 0.25]])
    assert theirs.gap(audit, [(k,) for k in LADDER[:2]]) == pytest.approx(0.25)


def test_a_miss_and_a_disagreement_stand_out():
    met, missed = races([Race("a", 0.1, "p", 0.2, 2, 0.01), Race("b", 0.1, "p", 0.19, 2, 0.5)]).split("\n")[
        2:
    ]
    assert met == "| a | 100 ms | p | 200 ms | 2.0x | 2x, met | 0.010 |"
    assert missed.endswith("| 1.9x | 2x, **missed** | **0.500** |")


def test_the_page_has_a_place_for_every_table(tmp_path):
    page = tmp_path / "speed.md"
    page.write_bytes((Path(__file__).parents[2] / "docs" / "speed.md").read_bytes())
    for text in ("stale", "fresh"):
        for name in SECTIONS:
            replace_section(page, name, f"{text} {name}")
    written = page.read_text(encoding="utf-8")
    assert all(f"fresh {name}" in written for name in SECTIONS)
    assert "stale" not in written and "## Method" in written
