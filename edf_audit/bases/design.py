"""The columns and penalties of a whole model, at any basis sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from edf_audit.bases.nesting import enclosed, redundant_columns
from edf_audit.bases.parametric import parametric_term
from edf_audit.bases.smooths import Smooth, SmoothBuilder
from edf_audit.engine.columns import Block, Term
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.frame import Frame
from edf_audit.model.spec import ModelSpec, Size

_MOST_SMOOTHS = 1000  # Newton's method in their λ costs the cube of their number


@dataclass(frozen=True, eq=False)
class Design:
    """A model's terms on the data it was built from, and the means to evaluate them on other rows."""

    parametric: Term  # with one penalty, whose λ is always 1, if any coefficient has a ridge
    names: tuple[str, ...]  # of the parametric columns, as R gives them
    incidental: frozenset[str]  # the names whose coefficients are not effects, such as those of ns()
    smooths: tuple[Term, ...]
    _spec: ModelSpec
    _built: tuple[Smooth, ...]
    _builder: SmoothBuilder

    def blocks(self, frame: Frame) -> tuple[Block, ...]:
        """The parametric block and then each smooth's, on new rows whose factors have the same levels."""
        return (parametric_term(self._spec, frame)[0].block, *(smooth.block(frame) for smooth in self._built))

    def smooth_block(self, index: int, frame: Frame) -> Block:
        """One smooth on new rows, which need only its covariates. A missing ``by`` counts as 1."""
        return self._built[index].block(frame)


class Designer:
    """A specification bound to its data. The same smooth at the same size is always the same ``Term``."""

    def __init__(self, spec: ModelSpec, frame: Frame, like: Design | None = None) -> None:
        """Smooths that it has in common with the model of ``like`` are not built again, at any size."""
        if len(spec.smooths) > _MOST_SMOOTHS:
            raise UnsupportedError(
                f"the model has {len(spec.smooths):,} smooths, counting each level of a by= factor; the "
                f'limit is {_MOST_SMOOTHS:,}. With bs="fs" all the levels share their smoothing parameters'
            )
        self.spec = spec
        self.frame = frame
        self._builder = SmoothBuilder(spec, frame, like._builder if like else None)
        self._redundant: dict[tuple[Term, ...], tuple[int, ...]] = {}

    def design(self, sizes: Sequence[Size]) -> Design:
        smooths = self.spec.smooths
        done: dict[int, Smooth] = {}
        for index in sorted(range(len(smooths)), key=lambda j: len(smooths[j].variables)):
            done[index] = self._identifiable(index, sizes[index], [done[j] for j in self._enclosed[index]])
        built = tuple(done[index] for index in range(len(smooths)))
        terms = tuple(smooth.term for smooth in built)
        return Design(*self._parametric, terms, self.spec, built, self._builder)

    def term(self, index: int, sizes: Sequence[Size]) -> Term:
        """One smooth of ``design(sizes)``, without the others unless some are nested in it."""
        if self._enclosed[index]:
            return self.design(sizes).smooths[index]
        return self._identifiable(index, sizes[index], []).term

    def ceiling(self, index: int) -> Size:
        """For each margin, the distinct values among the smooth's own rows, or the basis's limit if lower."""
        return self._builder.ceiling(index)

    def buildable(self, index: int) -> Size:
        """The same among all rows, from which the basis of a smooth with ``by`` is built."""
        return self._builder.buildable(index)

    def reserve(self, index: int, sizes: Sequence[Size]) -> None:
        """Announce sizes that will probably be asked for, so that they share one decomposition or band."""
        self._builder.reserve(index, sizes)

    @cached_property
    def _parametric(self) -> tuple[Term, tuple[str, ...], frozenset[str]]:
        """Beside a t2 that is not wholly centred, the intercept is not the one that mgcv reports."""
        term, names, splines = parametric_term(self.spec, self.frame)
        shifted = not all(map(self._builder.wholly_centred, self.spec.smooths))
        return term, names, splines | {name for name in names if shifted and name.startswith("(Intercept)")}

    @cached_property
    def _enclosed(self) -> list[list[int]]:
        smooths = self.spec.smooths
        return [enclosed(smooths, j) if self._builder.follows_mgcv(j) else [] for j in range(len(smooths))]

    def _identifiable(self, index: int, size: Size, nested: Sequence[Smooth]) -> Smooth:
        """The smooth, less whatever the smooths nested in it already provide."""
        terms = (self._builder.build(index, size).term, *(smooth.term for smooth in nested))
        if terms not in self._redundant:
            self._redundant[terms] = redundant_columns(terms[0], terms[1:])
        return self._builder.build(index, size, self._redundant[terms])
