"""Models of the simulated table that mgcv_fits.R writes."""

from pathlib import Path

import pandas as pd

from edf_audit.fitting import Model
from edf_audit.model.options import ReadOptions
from edf_audit.sources.mgcv.from_formula import load_formula

TABLE = pd.read_csv(Path(__file__).with_name("mgcv_fits.csv"))


def model_of(formula, data=TABLE, **options):
    loaded = load_formula(formula, ReadOptions(data=data, **options))
    return Model(loaded.spec, loaded.frame)
