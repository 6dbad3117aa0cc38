"""Answers the R package, which leaves ``request.json`` in a folder and then reads ``answer.json`` there.

The findings stay in the folder, so that a later request for a report needs no second audit.
"""

from __future__ import annotations

import json
import pickle
from pathlib import Path
from typing import Any

from edf_audit.api.batch import WithData, explain, wants_traceback
from edf_audit.api.calls import run_audit, run_comparison
from edf_audit.api.keywords import check_settings
from edf_audit.api.result import Findings
from edf_audit.api.spelling import respelt
from edf_audit.cli.streams import progress_line
from edf_audit.reports.blocks import Banner, Heading, Title
from edf_audit.reports.markdown import render_markdown


def answer(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text("utf-8"))
    try:
        reply = _report(request, folder) if request["call"] == "report" else _findings(request, folder)
    except Exception as error:
        if wants_traceback(error):
            raise
        reply = {"error": respelt(explain(error), "keywords")}
    (folder / "answer.json").write_text(json.dumps(reply, allow_nan=False), "utf-8")


def _findings(request: dict[str, Any], folder: Path) -> dict[str, Any]:
    sources = [WithData(**model) for model in request["models"]]
    run = run_comparison if request["call"] == "compare" else run_audit
    with progress_line() as progress:
        findings = run(sources, check_settings(request["keywords"] or {}), progress)
    (folder / "findings.pickle").write_bytes(pickle.dumps(findings))
    # The headings of a knitted document are its author's.
    blocks = [Banner(b.text, "neutral") if isinstance(b, Title | Heading) else b for b in findings.blocks()]
    return {
        "document": findings.to_dict(),
        "rows": findings.rows(),
        "text": repr(findings),
        "markdown": render_markdown(blocks),
    }


def _report(request: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The pickle is the one that ``_findings`` wrote, in the R session's private folder."""
    findings: Findings = pickle.loads((folder / "findings.pickle").read_bytes())
    return {"file": str(findings.report(request["file"]))}
