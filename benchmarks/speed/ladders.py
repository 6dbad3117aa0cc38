"""Whole audits inside one process, against other tools' refits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

import edf_audit
from benchmarks.speed import peers
from benchmarks.speed.clocks import best_time
from benchmarks.speed.peers import BAM, GAM, GAMRS
from benchmarks.speed.tables import Race
from benchmarks.speed.workloads import LADDER, OTHER_TERMS, W1, W2, W2_CR, W3, W3_CR, W4, Workload
from edf_audit.auditing.baseline import as_fitted
from edf_audit.auditing.ladder import Ladder
from edf_audit.auditing.limits import KLimits
from edf_audit.fitting import Model
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.sources import read
from edf_audit.sources.mgcv.from_formula import load_formula
from simulations.batched import fit_many

_REPLICATES, _REPLICATES_IN_R = 2000, 10


@dataclass(frozen=True)
class Contest:
    workload: Workload
    gam_target: float | None
    fast_peers: Sequence[str] = ()  # the target is to be twice as fast as each
    gam_rungs: int | None = None  # if `gam` is too slow to run them all


CORE = (
    Contest(W1, 5, [BAM]),
    Contest(W2, 40, [BAM]),
    Contest(W2_CR, None, [BAM, GAMRS]),
    Contest(W3, 15, [BAM]),
    Contest(W3_CR, None, [BAM, GAMRS]),
    Contest(W4, 300, [BAM, GAMRS]),
)
OTHERS = tuple(Contest(workload, 5, gam_rungs=1 if workload.levels else None) for workload in OTHER_TERMS)


def against_refits(contest: Contest, seed: int) -> Iterator[Race]:
    """A smooth of two covariates has no fixed ladder, so the peer refits it at the sizes that we did."""
    workload = contest.workload
    table = workload.simulate(seed)
    seconds, audit = best_time(lambda: workload.audit(table))
    refit = audit.terms[0].refit
    assert refit is not None
    sizes = [rung.k for rung in refit.ladder] if workload.joint else [(k,) for k in LADDER]
    for peer in (GAM, *contest.fast_peers):
        target, rungs = (contest.gam_target, sizes[: contest.gam_rungs]) if peer == GAM else (2, sizes)
        found = peers.refit(peer, workload, table, rungs)
        label = peer if rungs == sizes else f"{peer}, only to k = {rungs[-1][0]}"
        yield Race(workload.describe(), seconds, label, found.seconds, target, found.gap(audit, rungs))


def simulation(workload: Workload, seed: int) -> Race:
    """New responses on one design, at each k. Our time includes building the bases."""
    table = workload.simulate(seed)
    responses = table["y"] + np.random.default_rng(seed + 1).normal(size=(_REPLICATES, workload.rows))

    def fit_all() -> np.ndarray:
        loaded = load_formula(workload.formula(), ReadOptions(data=table), workload.name)
        assert loaded.spec is not None and loaded.frame is not None
        model = Model(loaded.spec, loaded.frame)
        model.designer.reserve(0, [(k,) for k in LADDER])
        return np.array([fit_many(model, responses, [(k,)]).edf for k in LADDER])

    seconds, edf = best_time(fit_all)
    few = {f"y{row}": responses[row] for row in range(_REPLICATES_IN_R)}
    formulas = [name + workload.formula((k,)).removeprefix("y") for k in LADDER for name in few]
    found = peers.mgcv(GAM, formulas, table | few)
    gap = float(np.abs(edf[:, : len(few)].ravel() - np.ravel(found.edf)).max())
    work = f"each fit of {_REPLICATES:,} responses at four k, on {workload.name}'s design"
    return Race(work, seconds / edf.size, GAM, found.seconds / len(formulas), 1000, gap)


def against_gridsearch(workload: Workload, seed: int) -> list[Race]:
    """The target is for the ladder: the bases, the saved fit, the rungs and the look-ahead."""
    table = workload.simulate(seed)
    columns, y = peers.features(workload, table), table["y"]
    gam = peers.pygam_model(workload.smooths, LADDER[0]).fit(columns, y)
    (loaded,) = read(gam, ReadOptions(data=columns, response=y))
    options = AuditOptions(max_k=LADDER[-1])

    def climb() -> None:
        model, _ = as_fitted(loaded, options)
        Ladder(model, KLimits(model, options.max_k), model.fit(), options.tolerance, None).climb()

    ladder, _ = best_time(climb)
    audit, _ = best_time(lambda: edf_audit.audit(gam, columns, y, max_k=LADDER[-1]))
    work, theirs = f"a pyGAM model of {workload.name}'s data", peers.gridsearch(columns, y)
    return [
        Race(f"the ladder of {work}", ladder, "`gridsearch()`", theirs, 30, None),
        Race(f"the whole audit of {work}", audit, "`gridsearch()`", theirs, None, None),
    ]
