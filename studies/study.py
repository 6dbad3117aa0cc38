"""The fits of one run, with the paper's definitions applied to them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from studies.records import Records
from studies.refit import PUBLISHED

DISCREPANT = 0.15
DEFAULT_K = 10
THRESHOLD = 0.8
LEVEL = 0.05
_LEAST_EDF = 0.01  # Δ is relative to at least this, or rounding would decide it for a smooth shrunk away
_MODEL = ["setting", "unit"]
_AIC = ["aic", "aic_limit", "aic_df", "aic_df_limit"]
_NUMBERS = [*_AIC, "k", "columns", "null_dim", "edf", "edf_limit", "log_p", "log_p_limit", "k_check_p"]
_OTHERS = ["problem", "smooth", "settled", "stop", "univariate", "verdict", "rung_k", "rung_edf"]
_RIVAL = ["kind", "rival", "rival_aic", "rival_aic_limit", "rival_right", "problem"]


@dataclass(frozen=True, eq=False)
class Sample:
    """Fitted smooths and their rivals. Every table here is indexed by data set, for resampling."""

    smooths: pd.DataFrame
    rivals: pd.DataFrame

    @property
    def discrepant(self) -> pd.DataFrame:
        return self.smooths[self.smooths.discrepant]

    @cached_property
    def models(self) -> pd.DataFrame:
        groups = self.smooths.reset_index().groupby(_MODEL, sort=False)
        kept = [name for name in (*_AIC, "field", "function", "settled", "stop") if name in self.smooths]
        flags = groups[["discrepant", "crosses", "gains", "loses"]].any()
        return groups[kept].first().join(flags).reset_index("setting")

    @cached_property
    def contests(self) -> pd.DataFrame:
        """A row for each pair of models with AICs. ``flips`` is a change of winner at the limit."""
        models = self.models.reset_index()
        pairs = with_columns(self.rivals, [*_MODEL, *_RIVAL]).astype({"setting": str, "rival": object})
        pairs = pairs.astype({"unit": models.unit.dtype}).merge(models, on=_MODEL)
        named = models.drop_duplicates("setting").set_index("setting")
        for column in ("aic", "aic_limit"):
            pairs[f"rival_{column}"] = pairs[f"rival_{column}"].fillna(pairs.rival.map(named[column]))
        pairs["discrepant"] |= pairs.rival.isin(named.index[named.discrepant])
        mutual = pairs[pairs.rival.isin(named.index)]
        both = pd.Series(
            [frozenset(pair) for pair in zip(mutual.setting, mutual.rival, strict=True)], mutual.index
        )
        pairs = pairs.drop(both.index[both.duplicated()]).dropna(subset=["aic", "rival_aic"])
        before, after = pairs.rival_aic < pairs.aic, pairs.rival_aic_limit < pairs.aic_limit
        known = pairs.rival_right.notna()
        return pairs.assign(
            flips=before != after,
            right_before=(before == pairs.rival_right).where(known),
            right_after=(after == pairs.rival_right).where(known),
        ).set_index("unit")


@dataclass(frozen=True, eq=False)
class Study:
    corpus_records: Records
    gaussian_records: Records
    beyond_records: Records
    audit_records: Records
    held_out_records: Records

    @cached_property
    def corpus_by_basis(self) -> pd.DataFrame:
        """With our own verdict on each published smooth that was audited."""
        keys = ["setting", "smooth"]
        smooths, audits = (
            with_columns(records.smooths, [*keys, "verdict"]).astype(dict.fromkeys(keys, object))
            for records in (self.corpus_records, self.audit_records)
        )
        verdicts = audits[[*keys, "verdict"]].dropna().drop_duplicates(keys)
        return measured(smooths.drop(columns="verdict").merge(verdicts, "left", keys))

    @cached_property
    def corpus(self) -> Sample:
        return Sample(
            self.corpus_by_basis[self.corpus_by_basis.basis == PUBLISHED], self.corpus_records.rivals
        )

    @cached_property
    def _gaussian(self) -> pd.DataFrame:
        return measured(self.gaussian_records.smooths)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The paper's simulation in every basis, by both criteria and from every k."""
        return self._gaussian[self._gaussian.function != "zero"]

    @cached_property
    def nulls(self) -> pd.DataFrame:
        return self._gaussian[self._gaussian.function == "zero"]

    @cached_property
    def by_k(self) -> pd.DataFrame:
        """Thin plates by REML, from every k."""
        return self.curves[(self.curves.basis == "tp") & (self.curves.method == "REML")]

    @cached_property
    def simulation(self) -> Sample:
        """Thin plates by REML at mgcv's default k."""
        return Sample(self.by_k[self.by_k.k == DEFAULT_K], self.gaussian_records.rivals)

    @cached_property
    def beyond(self) -> Sample:
        return Sample(measured(self.beyond_records.smooths), self.beyond_records.rivals)

    @property
    def samples(self) -> dict[str, Sample]:
        return {"corpus": self.corpus, "simulation": self.simulation}


def measured(smooths: pd.DataFrame) -> pd.DataFrame:
    """The smooths that were fitted, with Δ, the ratio and what their p-values do."""
    rows = with_columns(smooths, ["unit", *_NUMBERS, *_OTHERS])
    rows = rows[rows.problem.isna()].astype(dict.fromkeys(_NUMBERS, float) | {"settled": bool, "k": int})
    delta = (rows.edf_limit - rows.edf) / rows.edf.clip(lower=_LEAST_EDF)
    penalised = rows["columns"] - rows.null_dim
    before, after = rows.log_p < np.log(LEVEL), rows.log_p_limit < np.log(LEVEL)
    return rows.assign(
        delta=delta,
        discrepant=delta > DISCREPANT,
        penalised=penalised,  # the paper's K'
        ratio=((rows.edf - rows.null_dim) / penalised).where(penalised > 0, 1.0),
        rejects=before,
        crosses=before != after,
        gains=after & ~before,
        loses=before & ~after,
        log10_p_ratio=(rows.log_p_limit - rows.log_p) / np.log(10),
    ).set_index("unit")


def with_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A column is absent if no row had a value for it, as ``problem`` is when nothing failed."""
    return table.assign(**{name: np.nan for name in names if name not in table})
