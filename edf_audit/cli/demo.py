"""A model of real data, fitted as a newcomer to pyGAM would fit it."""

from __future__ import annotations

import pickle
from pathlib import Path

RESPONSE = "co2"
STORY = (
    "Weekly CO2 at Mauna Loa, 1990 to 2001 (from statsmodels.datasets), fitted with pyGAM's defaults: "
    "LinearGAM().fit(X, y). The model was saved, and its file audited with:"
)


def save_example(folder: Path) -> tuple[Path, Path]:
    """The paths of the saved model and of its table."""
    import pandas as pd
    from pygam import LinearGAM
    from statsmodels.datasets import co2

    weekly = co2.load_pandas().data.loc["1990":].dropna()
    dates = weekly.index
    table = pd.DataFrame({"year": dates.year + (dates.day_of_year - 1) / 365.25, RESPONSE: weekly["co2"]})
    gam = LinearGAM().fit(table[["year"]].to_numpy(), table[RESPONSE].to_numpy())

    model_path, table_path = folder / "co2.pkl", folder / "co2.csv"
    model_path.write_bytes(pickle.dumps(gam))
    table.to_csv(table_path, index=False)
    return model_path, table_path
