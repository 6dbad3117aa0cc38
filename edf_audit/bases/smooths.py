"""The smooths of a model as terms: expanded, centred and multiplied by their ``by`` variables."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edf_audit.bases.anova_tensor import anova_tensor
from edf_audit.bases.basis import Margin, margin_for
from edf_audit.bases.coordinates import Coordinates
from edf_audit.bases.covariates import Covariates, Rows, transformed
from edf_audit.bases.expansion import Expansion
from edf_audit.bases.linking import link_key, pooled, pooled_variables
from edf_audit.bases.penalties import Diagonal
from edf_audit.bases.registry import BASES, curve_columns, curve_count
from edf_audit.bases.summation import SummedRows, has_constant_sum, is_summed
from edf_audit.bases.tensor import tensor
from edf_audit.engine.columns import Block, Term
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Frame, numeric, same_column, take_rows
from edf_audit.model.spec import ModelSpec, Size, SmoothSpec

MAX_COLUMNS = 10_000


@dataclass(frozen=True, eq=False)
class Smooth:
    spec: SmoothSpec
    rows: Rows
    transform: Array | None
    term: Term

    def block(self, frame: Frame) -> Block:
        """A missing ``by`` counts as 1."""
        data, spec = Covariates(frame), self.spec
        block = transformed(data.block(self.rows, spec.variables), self.transform)
        if spec.by is None or spec.by not in frame or isinstance(self.rows, SummedRows):
            return block
        if spec.level is None:
            return block.scaled(numeric(frame, spec.by))
        return block.on_rows(data.level_rows(spec.by, spec.level), spec.by)


class SmoothBuilder:
    """Builds each smooth at any size. Those with the same margins, such as ``by`` levels, share work.

    A smooth that is the same in an ``earlier`` model, but for its k and λ, is left to that model's builder.
    """

    def __init__(self, spec: ModelSpec, frame: Frame, earlier: SmoothBuilder | None = None) -> None:
        self._spec = spec
        self._data: Covariates = Covariates(frame, earlier._data if earlier else None)
        for smooth in spec.smooths:
            if smooth.by is not None and smooth.by not in frame:
                raise DataError(f"{smooth.label} needs the column '{smooth.by}'")
        self._summed = [is_summed(smooth, frame) for smooth in spec.smooths]
        self._known: dict[Hashable, Margin] = {}
        self._setups: dict[Hashable, Covariates] = {}
        self._margins = [self._margins_of(index) for index in range(len(spec.smooths))]
        self._coordinates: dict[Hashable, Coordinates] = {}
        self._scaled: dict[Hashable, Block] = {}
        self._smooths: dict[tuple[int, Size, tuple[int, ...]], Smooth] = {}
        self._lenders = self._in_common(earlier) if earlier else {}

    def follows_mgcv(self, index: int) -> bool:
        return self._margins[index][0].mgcv_conventions

    def reserve(self, index: int, sizes: Sequence[Size]) -> None:
        owner, index = self._lenders.get(index, (self, index))
        for j, margin in enumerate(owner._margins[index]):
            margin.reserve([size[j] for size in sizes])

    def ceiling(self, index: int) -> Size:
        smooth, margins, frame = self._spec.smooths[index], self._margins[index], self._data.frame
        own = margins[0].data
        if smooth.by is not None and not self._summed[index]:
            if smooth.level is None:
                rows = np.flatnonzero(numeric(frame, smooth.by))
            else:
                rows = self._data.level_rows(smooth.by, smooth.level)
            if len(rows) < len(frame[smooth.by]):
                own = Covariates(take_rows({name: frame[name] for name in smooth.variables}, rows))
        return tuple(margin.ceiling(own) for margin in margins)

    def buildable(self, index: int) -> Size:
        return tuple(margin.ceiling(margin.data) for margin in self._margins[index])

    def build(self, index: int, size: Size, zeroed: tuple[int, ...] = ()) -> Smooth:
        """The smooth with the library's ``zeroed`` coefficients left out."""
        if index in self._lenders:
            owner, index = self._lenders[index]
            return owner.build(index, size, zeroed)
        key = (index, tuple(size), zeroed)
        if key not in self._smooths:
            smooth, coordinates = self._spec.smooths[index], self._constrained(index, tuple(size))
            if zeroed:
                coordinates = coordinates.without(zeroed)
            rows, transform, diagonal = coordinates.rows, coordinates.transform, coordinates.diagonal
            block = transformed(self._times_by(rows, smooth), transform)
            link = link_key(smooth, tuple(size), self._spec.smooths)
            term = Term(block, diagonal.penalties, coordinates.native, coupling=diagonal.coupling, link=link)
            self._smooths[key] = Smooth(smooth, rows, transform, term)
        return self._smooths[key]

    def _in_common(self, earlier: SmoothBuilder) -> dict[int, tuple[SmoothBuilder, int]]:
        mine, theirs = self._data.frame, earlier._data.frame
        unused, found = {_name(smooth): j for j, smooth in enumerate(earlier._spec.smooths)}, {}
        same = cache(lambda name: same_column(mine[name], theirs[name]))
        for index, smooth in enumerate(self._spec.smooths):
            j, names = unused.pop(_name(smooth), None), (*smooth.variables, smooth.by)
            alike = j is not None and not smooth.link and self._recipe(index) == earlier._recipe(j)
            if j is not None and alike and all(same(name) for name in names if name):
                found[index] = earlier._lenders.get(j, (earlier, j))
        return found

    def _recipe(self, index: int) -> tuple[object, ...]:
        """All that a smooth's columns and penalties depend on, besides its size and its data."""
        smooth = self._spec.smooths[index]
        constraints = self._wants_centring(index), self.wholly_centred(smooth), self._spec.select
        return replace(smooth, k=(), sp=(), call=0), *constraints

    def _margins_of(self, index: int) -> tuple[Margin, ...]:
        data, margins = self._setup(index), []
        for spec in self._spec.smooths[index].margins:
            key = data, spec
            if key not in self._known:
                self._known[key] = margin_for(spec, data)
            margins.append(self._known[key])
        return tuple(margins)

    def _setup(self, index: int) -> Covariates:
        """The values that place the knots. Of matrices, mgcv takes the distinct combinations of entries."""
        smooth = self._spec.smooths[index]
        key = names, sources = smooth.variables, pooled_variables(smooth, self._spec.smooths)
        if len(sources) == 1 and not self._summed[index]:
            return self._data
        if key not in self._setups:
            columns = pooled(names, sources, self._data.frame)
            self._setups[key] = Covariates(
                Covariates(columns).examples(names) if self._summed[index] else columns, self._data
            )
        return self._setups[key]

    def _constrained(self, index: int, size: Size) -> Coordinates:
        smooth, wanted = self._spec.smooths[index], self._wants_centring(index)
        whole = self.wholly_centred(smooth)
        settings = (smooth.kind, smooth.tensor, smooth.point, smooth.unpenalised, wanted, whole)
        key = (self._margins[index], size, settings, self._summed[index] and smooth.by)
        if key not in self._coordinates:
            expansion = self._expansion(index, size)
            diagonal = expansion.diagonal
            if smooth.unpenalised:
                diagonal = Diagonal(None, np.zeros((len(diagonal.penalties), 0)))
            coordinates = Coordinates(expansion.rows, expansion.transform, diagonal)
            if smooth.point:
                at = {name: np.array([x]) for name, x in zip(smooth.variables, smooth.point, strict=True)}
                coordinates = coordinates.zero_at(Block(expansion.rows(at)).dense()[0])
            elif wanted and expansion.centre:
                data = self._data if self._summed[index] else self._margins[index][0].data
                coordinates = coordinates.zero_at(data.means(expansion.rows, smooth.variables), whole)
            if self._spec.select and not smooth.unpenalised:
                coordinates = replace(coordinates, diagonal=coordinates.diagonal.with_null_penalty())
            self._coordinates[key] = coordinates
        return self._coordinates[key]

    def _wants_centring(self, index: int) -> bool:
        """mgcv centres, over all rows, unless a numeric ``by`` varies and so identifies the constant."""
        smooth = self._spec.smooths[index]
        if not self.follows_mgcv(index):
            return self._spec.intercept and smooth.by is None
        if self._summed[index]:
            return has_constant_sum(smooth, self._data.frame)
        return smooth.by is None or smooth.level is not None or self._data.count((smooth.by,)) == 1

    def wholly_centred(self, smooth: SmoothSpec) -> bool:
        """mgcv fits t2 with only its unpenalised part centred, and reports it with all of it centred.

        Where the fit is the same either way, centring all of it gives the coefficients that mgcv reports.
        """
        if smooth.kind != "t2":
            return True
        spec = self._spec
        own_level = smooth.by is None or any(term.variables == (smooth.by,) for term in spec.parametric)
        return spec.intercept and own_level and spec.method != "ML" and not spec.select

    def _expansion(self, index: int, size: Size) -> Expansion:
        smooth, margins = self._spec.smooths[index], self._margins[index]
        for margin, k in zip(margins, size, strict=True):
            _check_size(smooth.label, margin, k)
        self._check_width(smooth, size)
        if smooth.kind == "s":
            expansion = margins[0].expansion(size[0])
        else:
            expansion = (anova_tensor if smooth.kind == "t2" else tensor)(smooth, margins, size)
        if not self._summed[index]:
            return expansion
        columns = len(expansion.diagonal.penalties)
        rows = SummedRows(expansion.rows, expansion.transform, columns, smooth.variables, smooth.by)
        return replace(expansion, rows=rows, transform=None)

    def _check_width(self, smooth: SmoothSpec, size: Size) -> None:
        """Before any square matrix of that order is made."""
        if smooth.kind != "s" or not BASES[smooth.margins[0].basis].blocks:
            columns = curve_columns(smooth, size) * curve_count(smooth, self._data.frame)
            if columns > MAX_COLUMNS:
                raise UnsupportedError(
                    f"{smooth.label} would have {columns:,} columns; the limit is {MAX_COLUMNS:,}. Lower k"
                )

    def _times_by(self, rows: Rows, smooth: SmoothSpec) -> Block:
        """The rows on the data. Sizes that share them also share their product with ``by``."""
        block = self._data.block(rows, smooth.variables)
        if smooth.by is None or isinstance(rows, SummedRows):
            return block
        key = (id(block.rows), smooth.by, smooth.level)
        if key not in self._scaled:
            if smooth.level is None:
                self._scaled[key] = block.scaled(numeric(self._data.frame, smooth.by))
            else:
                self._scaled[key] = block.on_rows(self._data.level_rows(smooth.by, smooth.level), smooth.by)
        return Block(self._scaled[key].rows, block.transform)


def _name(smooth: SmoothSpec) -> tuple[str, int]:
    return smooth.label, smooth.predictor


def _check_size(label: str, margin: Margin, k: int) -> None:
    names = ", ".join(margin.covariates or margin.spec.variables)
    least, most = margin.smallest, margin.largest
    for name in margin.covariates:
        if len(margin.data.distinct(name)) == 1:
            raise DataError(f"{label}: '{name}' is constant, so it cannot be smoothed")
    if most is not None and most < least:
        raise DataError(
            f"{label}: the basis needs {least} distinct values of {names}, and there are {most}; "
            "use a linear term or a factor"
        )
    if k < least:
        raise DataError(f"{label}: k = {k} is too small for this basis; use k = {least} or more")
    if most is not None and k > most:
        raise DataError(f"{label}: k = {k} is more than the values of {names} allow; use k = {most} or less")
