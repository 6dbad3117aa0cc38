"""The simulated table that R's stored answers were computed on."""

import json
from pathlib import Path

import pandas as pd

from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

R_FILES = Path(__file__).parents[1] / "data" / "r"
ANSWERS = json.loads((R_FILES / "answers.json").read_text(encoding="utf-8"))
TABLE = pd.read_csv(R_FILES / "table.csv")


def load(formula, data=TABLE, **options):
    return load_formula(formula, ReadOptions(data=data, **options))
