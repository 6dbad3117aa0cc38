"""What differs between the sources of models, as facts that other layers read in place of a source's name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Source: TypeAlias = Literal["pygam", "statsmodels", "mgcv", "formula", "reported"]


@dataclass(frozen=True)
class Library:
    title: str
    language: Literal["r", "python"] = "r"  # of the code that is printed
    size_name: str = "k"
    selects_lambda: bool = True  # otherwise its code has to be given λ
    needs_more_rows_than_coefficients: bool = False
    has_saved_fit: bool = True  # which a refit has to reproduce
    second_hand: bool = False  # figures from a manuscript, whose authors have the model


LIBRARIES: dict[Source, Library] = {
    "mgcv": Library("mgcv"),
    "formula": Library("formula", has_saved_fit=False),
    "pygam": Library(
        "pyGAM", "python", "n_splines", selects_lambda=False, needs_more_rows_than_coefficients=True
    ),
    "statsmodels": Library("statsmodels", "python", "df", selects_lambda=False),
    "reported": Library("reported", has_saved_fit=False, second_hand=True),
}
