"""A pyGAM model, with or without its data, as a ``LoadedModel``."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

from edf_audit.model.errors import DataError, FileError
from edf_audit.model.loaded import LoadedModel
from edf_audit.model.options import ReadOptions
from edf_audit.sources.containers.pickle.search import Found
from edf_audit.sources.pygam.pipeline import Scaling, read_scaling
from edf_audit.sources.pygam.stored import StoredGam, read_gam
from edf_audit.sources.pygam.summary import smooth_labels, summarise_file, untuned_labels
from edf_audit.sources.pygam.terms import DEFAULT_LAM

_NEED_DATA = ("response", "columns", "weights", "exposure", "time", "group")


def load_pygam(found: Found, name: str, path: Path | None, options: ReadOptions) -> LoadedModel:
    """``path`` is None for a live model."""
    gam = read_gam(found.model)
    if not smooth_labels(gam):
        raise FileError("the model has no s() or te() term, so there is no basis dimension to audit")
    scaling = read_scaling(found.steps, gam.features)
    model = LoadedModel(name, "pygam", notes=_notes(gam))
    if options.data is None:
        given = [option for option in _NEED_DATA if getattr(options, option) is not None]
        given += ["space"] * bool(options.space)
        if given and not options.shared:
            raise DataError(f"A pyGAM model keeps no data, so --{given[0]} needs --data as well.")
    elif gam.family is not None:
        from edf_audit.sources.pygam.with_data import add_data

        model = add_data(model, gam, scaling, options)
    if model.summary is not None:
        return model
    return replace(
        model,
        summary=summarise_file(gam),
        obstacle=model.obstacle or _why_no_refit(gam),
        next_step=_next_step(gam, scaling, path, options),
    )


def _why_no_refit(gam: StoredGam) -> str:
    if gam.family is None:
        return "its distribution or link is not one of the standard ones"
    if gam.unrefittable:
        return gam.unrefittable
    extras = "weights or exposure" if gam.settings.distribution == "poisson" else "weights"
    return f"a pyGAM model keeps no data. Give its training data, with any {extras}"


def _next_step(gam: StoredGam, scaling: Scaling, path: Path | None, options: ReadOptions) -> str | None:
    if gam.family is None or gam.unrefittable:
        return None
    if scaling.opaque:
        return "edf_audit.audit(pipeline[-1], pipeline[:-1].transform(X), y)"
    if options.data is not None:
        return None
    if path is None:
        return "edf_audit.audit(gam, X, y)"
    file = f"./{path}" if str(path).startswith("-") else str(path)
    return shlex.join(["edf-audit", file, "--data", "TRAIN.csv", "--response", "COLUMN"])


def _notes(gam: StoredGam) -> tuple[str, ...]:
    notes = []
    if untuned := untuned_labels(gam):
        which = (
            "every smooth has"
            if len(untuned) == len(smooth_labels(gam))
            else f"{', '.join(untuned)} still has"
        )
        notes.append(
            f"λ was never tuned: {which} pyGAM's default, lam={DEFAULT_LAM}. The edf as fitted reflects that "
            "default as much as the data."
        )
    if gam.wide:
        notes.append(
            f"The model has {len(gam.coefficients):,} coefficients for {gam.rows:,} rows, and pyGAM then "
            f"fits it wrongly. The edf shown are those of the right fit; pyGAM's add up to {gam.edf:.1f}. "
            "Whatever the verdicts, pyGAM needs fewer coefficients than rows."
        )
    if not gam.converged:
        notes.append("pyGAM's fit did not converge. Its edf are those of its last iteration.")
    return tuple(notes)
