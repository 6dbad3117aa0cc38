"""The smooths of a model as terms: expanded, centred and multiplied by their ``by`` variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edf_audit.bases.basis import Margin, margin_for
from edf_audit.bases.coordinates import Coordinates
from edf_audit.bases.covariates import Covariates, Rows
from edf_audit.bases.expansion import Expansion, single, tensor
from edf_audit.bases.factor_smooth import curve_spec, factor_smooth
from edf_audit.bases.penalties import Diagonal
from edf_audit.bases.products import transformed
from edf_audit.bases.random_effect import RandomEffect
from edf_audit.engine.columns import Block, Term
from edf_audit.model.errors import DataError, UnsupportedError
from edf_audit.model.frame import Array, Factor, Frame, numeric, take_rows
from edf_audit.model.spec import MarginSpec, ModelSpec, Size, SmoothSpec


@dataclass(frozen=True, eq=False)
class Smooth:
    spec: SmoothSpec
    rows: Rows
    transform: Array | None
    term: Term

    def block(self, frame: Frame) -> Block:
        block, by = Block(self.rows(frame), self.transform), _by_values(self.spec, frame)
        return block if by is None else block.scaled(by)


class SmoothBuilder:
    """Builds each smooth at any size. Those with the same margins, such as ``by`` levels, share work."""

    def __init__(self, spec: ModelSpec, data: Covariates) -> None:
        self._spec = spec
        self._data = data
        known: dict[str, Margin] = {}
        self._margins = [
            tuple(known.setdefault(repr(margin), self._margin(margin)) for margin in smooth.margins)
            for smooth in spec.smooths
        ]
        self._coordinates: dict[tuple[object, ...], Coordinates] = {}
        self._scaled: dict[tuple[object, ...], Block] = {}
        self._smooths: dict[tuple[int, Size, tuple[int, ...]], Smooth] = {}

    def follows_mgcv(self, index: int) -> bool:
        return self._margins[index][0].mgcv_conventions

    def reserve(self, index: int, sizes: Sequence[Size]) -> None:
        for j, margin in enumerate(self._margins[index]):
            margin.reserve([size[j] for size in sizes])

    def ceiling(self, index: int) -> Size:
        by = _by_values(self._spec.smooths[index], self._data.frame)
        limits = []
        for margin in self._margins[index]:
            names, data = margin.spec.variables, self._data
            if by is not None and not by.all():
                data = Covariates(take_rows({name: data.frame[name] for name in names}, by != 0))
            count = margin.size if isinstance(margin, RandomEffect) else data.resolved(names)
            limits.append(min(count, margin.largest or count))
        return tuple(limits)

    def build(self, index: int, size: Size, zeroed: tuple[int, ...] = ()) -> Smooth:
        """The smooth with the library's ``zeroed`` coefficients left out."""
        key = (index, tuple(size), zeroed)
        if key not in self._smooths:
            smooth, coordinates = self._spec.smooths[index], self._centred(index, tuple(size))
            if zeroed:
                coordinates = coordinates.without(zeroed)
            rows, transform = coordinates.rows, coordinates.transform
            block = transformed(self._times_by(rows, smooth), transform)
            term = Term(block, coordinates.diagonal.penalties, coordinates.native)
            self._smooths[key] = Smooth(smooth, rows, transform, term)
        return self._smooths[key]

    def _margin(self, spec: MarginSpec) -> Margin:
        frame = self._data.frame
        if spec.basis == "fs":
            spec = curve_spec(spec, frame)
        margin = margin_for(spec, self._data)
        if margin.mgcv_conventions and not isinstance(margin, RandomEffect):
            if len(spec.variables) > 1 and spec.basis not in ("tp", "ts"):
                raise DataError(f"bs='{spec.basis}' takes one covariate, not {', '.join(spec.variables)}")
            if any(numeric(frame, name).ndim > 1 for name in spec.variables):
                raise UnsupportedError("a smooth of matrix covariates cannot be refitted")
        return margin

    def _centred(self, index: int, size: Size) -> Coordinates:
        smooth, wanted = self._spec.smooths[index], self._wants_centring(index)
        key = (self._margins[index], size, smooth.kind, smooth.variables, smooth.unpenalised, wanted)
        if key not in self._coordinates:
            expansion = self._expansion(smooth, self._margins[index], size)
            diagonal = expansion.diagonal
            if smooth.unpenalised:
                diagonal = Diagonal(None, np.zeros((len(diagonal.penalties), 0)))
            coordinates = Coordinates(expansion.rows, expansion.transform, diagonal)
            if wanted and expansion.centre:
                coordinates = coordinates.centred(self._data.means(expansion.rows, smooth.variables))
            if self._spec.select and not smooth.unpenalised:
                coordinates = replace(coordinates, diagonal=coordinates.diagonal.with_null_penalty())
            self._coordinates[key] = coordinates
        return self._coordinates[key]

    def _wants_centring(self, index: int) -> bool:
        """mgcv centres, over all rows, unless a numeric ``by`` varies and so identifies the constant."""
        smooth = self._spec.smooths[index]
        if not self.follows_mgcv(index):
            return self._spec.intercept and smooth.by is None
        return smooth.by is None or smooth.level is not None or self._data.count((smooth.by,)) == 1

    def _expansion(self, smooth: SmoothSpec, margins: Sequence[Margin], size: Size) -> Expansion:
        for margin, k in zip(margins, size, strict=True):
            _check_size(smooth.label, margin, k)
        factors = [name for name in smooth.variables if name not in margins[0].spec.variables]
        if any(margin.basis == "fs" for margin in smooth.margins) and smooth.kind != "s":
            raise UnsupportedError(f"{smooth.label}: bs='fs' cannot be a margin of a tensor product")
        if smooth.kind != "s":
            return tensor(margins, size, interaction=smooth.kind == "ti")
        return factor_smooth(margins[0], size[0], factors[0]) if factors else single(margins[0], size[0])

    def _times_by(self, rows: Rows, smooth: SmoothSpec) -> Block:
        """The rows on the data. Sizes that share them also share their product with ``by``."""
        block = self._data.block(rows, smooth.variables)
        if smooth.by is None:
            return block
        key = (id(block.rows), smooth.by, smooth.level)
        if key not in self._scaled:
            by = _by_values(smooth, self._data.frame)
            if by is None:
                raise DataError(f"{smooth.label} needs the column '{smooth.by}'")
            self._scaled[key] = block.scaled(by)
        return Block(self._scaled[key].rows, block.transform)


def _check_size(label: str, margin: Margin, k: int) -> None:
    names, least, most = ", ".join(margin.spec.variables), margin.smallest, margin.largest
    if not isinstance(margin, RandomEffect):
        for name in margin.spec.variables:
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


def _by_values(smooth: SmoothSpec, frame: Frame) -> Array | None:
    """What multiplies each row, if the frame has the smooth's ``by`` variable."""
    if smooth.by is None or smooth.by not in frame:
        return None
    column = frame[smooth.by]
    if smooth.level is None:
        return numeric(frame, smooth.by)
    if not isinstance(column, Factor) or smooth.level not in column.levels:
        raise DataError(f"'{smooth.by}' has no level '{smooth.level}'")
    return (column.codes == column.levels.index(smooth.level)).astype(float)
