"""The whole corpus as a folder of tables with a manifest, which the study then reads like a user's own."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from edf_audit import EdfAuditError
from edf_audit.api.internals import write_whole
from studies.recipes import Fetch, model_rows, rebuilt


def rebuild(manifest: Path, fetch: Fetch, folder: Path) -> dict[str, str]:
    """Returns why each analysis that has no table was left out. Its entry says the same."""
    entries, fetch = json.loads(manifest.read_text(encoding="utf-8")), cache(fetch)
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for entry in entries:
        try:
            table = model_rows(rebuilt(entry["data"], fetch), entry["formula"], entry)
        except EdfAuditError as error:
            entry["problem"] = str(error)
        else:
            entry["frame"] = f"data/{entry['id']}.csv"
            write_whole(folder / entry["frame"], table.to_csv(index=False, na_rep="NA"))
    write_whole(folder / "analyses.json", json.dumps(entries, indent=1))
    return {entry["id"]: entry["problem"] for entry in entries if "problem" in entry}
