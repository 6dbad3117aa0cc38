"""What a job of the study writes, and how the jobs' files are put together again.

``smooths`` has a row for each smooth of each fitted model, or one row with a ``problem`` for a model that was
left out. ``rivals`` has a row for each model that a fitted one is compared with by AIC. In both, ``setting``
and ``unit`` name the model: an analysis and its data set, or a simulated setting and its replicate.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from edf_audit.api.internals import Model, RowIndex, k_check
from studies.procedure import Ladder

Row: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Records:
    smooths: pd.DataFrame
    rivals: pd.DataFrame

    @staticmethod
    def of(smooths: Iterable[Row], rivals: Iterable[Row] = ()) -> Records:
        return Records(pd.DataFrame(smooths), pd.DataFrame(rivals))

    @staticmethod
    def joined(parts: Sequence[Records]) -> Records:
        smooths, rivals = [part.smooths for part in parts], [part.rivals for part in parts]
        return Records(_stacked(smooths), _stacked(rivals))

    @staticmethod
    def read(folders: Sequence[Path]) -> Records:
        """In the order of the tasks, however they were dealt among jobs."""
        smooths, rivals = (
            _stacked([pd.read_parquet(folder / name) for folder in folders])
            for name in ("smooths.parquet", "rivals.parquet")
        )
        return Records(_by_task(smooths), _by_task(rivals))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.smooths.to_parquet(folder / "smooths.parquet")
        self.rivals.to_parquet(folder / "rivals.parquet")


Task: TypeAlias = Callable[[], Records]


def run_share(tasks: Sequence[Task], job: int, jobs: int) -> Records:
    """Deal the tasks among the jobs in turn, and do those that fall to one of them."""
    parts = []
    for number in range(job, len(tasks), jobs):
        done = tasks[number]()
        parts.append(Records(done.smooths.assign(task=number), done.rivals.assign(task=number)))
    return Records.joined(parts)


def smooth_rows(ladder: Ladder, model: Model) -> dict[int, Row]:
    """By position in the model. Random effects have no k, and are left out."""
    first, limit = ladder.first, ladder.limit
    residuals, rows = (
        first.estimate.response.deviance_residuals(first.estimate.eta),
        RowIndex(model.frame, seed=0),
    )
    whole_model = {
        "stop": ladder.stop,
        "settled": ladder.settled,
        "aic": first.aic,
        "aic_limit": limit.aic,
        "aic_df": first.aic_df,
        "aic_df_limit": limit.aic_df,
        "scores": [fit.score for fit in ladder.fits],
    }
    return {
        index: {
            "smooth": smooth.label,
            "univariate": len(smooth.variables) == 1,
            "k": prod(smooth.k),
            "columns": first.design.smooths[index].block.columns,
            "null_dim": first.design.smooths[index].null_dim,
            "edf": first.edf[index],
            "edf_limit": limit.edf[index],
            "rung_k": [prod(fit.sizes[index]) for fit in ladder.fits],
            "rung_edf": [fit.edf[index] for fit in ladder.fits],
            "log_p": first.log_p(index),
            "log_p_limit": limit.log_p(index),
            "k_check_p": (k_check(smooth, residuals, rows) or (None, None))[1],
            **whole_model,
        }
        for index, smooth in enumerate(first.spec.smooths)
        if not smooth.random
    }


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def _by_task(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("task", kind="stable", ignore_index=True) if len(table) else table
