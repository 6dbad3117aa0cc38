"""The saved R models that several test files share."""

import json
from functools import cache

from edf_audit.model.options import ReadOptions
from edf_audit.sources import read
from tests.formula.samples import R_FILES

FORMATS = R_FILES.parent / "formats"
EXPECTED = {
    name: entry
    for name, entry in json.loads((FORMATS / "expected.json").read_text(encoding="utf-8")).items()
    if name.startswith("mgcv_")
}


@cache
def saved_models():
    """The models of make.R, by their names there."""
    return {model.name.split("$")[2]: model for model in read(R_FILES / "models.RData", ReadOptions())}
