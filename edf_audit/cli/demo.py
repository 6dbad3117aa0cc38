"""A model of real data, fitted with the defaults that a newcomer would keep."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_DATA = "Weekly CO2 at Mauna Loa, 1990 to 2001 (from statsmodels.datasets)"
_FORMULA = "co2 ~ s(year)"


@dataclass(frozen=True)
class Example:
    story: str
    command: str
    source: Path | str
    keywords: dict[str, Any]


def save_example(folder: Path) -> Example:
    """A saved pyGAM model or, on a Python that pyGAM does not support, a formula."""
    import pandas as pd
    from statsmodels.datasets import co2

    weekly = co2.load_pandas().data.loc["1990":].dropna()
    dates = weekly.index
    table = pd.DataFrame({"year": dates.year + (dates.day_of_year - 1) / 365.25, "co2": weekly["co2"]})
    model_path, table_path = folder / "co2.pkl", folder / "co2.csv"
    table.to_csv(table_path, index=False)
    if not find_spec("pygam"):
        story = f"{_DATA}, fitted with mgcv's defaults and audited with:"
        return Example(story, f'edf-audit co2.csv --formula "{_FORMULA}"', _FORMULA, {"data": table_path})

    from pygam import LinearGAM

    gam = LinearGAM().fit(table[["year"]].to_numpy(), table["co2"].to_numpy())
    model_path.write_bytes(pickle.dumps(gam))
    return Example(
        f"{_DATA}, fitted with pyGAM's defaults: LinearGAM().fit(X, y). The model was saved, and its file "
        "audited with:",
        "edf-audit co2.pkl --data co2.csv --response co2",
        model_path,
        {"data": table_path, "response": "co2"},
    )
