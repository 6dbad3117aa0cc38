"""How far each smooth's k may be raised."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import prod

from edf_audit.bases.registry import curve_columns, curve_count, has_k, is_resizable
from edf_audit.engine.columns import Term
from edf_audit.fitting import Model
from edf_audit.model.spec import Size

_LOOK_AHEAD = 160  # every smooth is examined at least this far, where its data allow
_NEARBY = 40  # among many smooths, this far where the residuals show nothing finer
_MANY_SMOOTHS = 8
_DEAR_COLUMNS = 100  # of a repaired GLM, above which it is refitted only for a gain
_OVERSHOOT = 240  # a last doubling may pass that, up to here
_TENSOR_COLUMNS = 320
_REPEATED_COLUMNS = 480  # of a smooth that has one curve for each level of a factor
_FURTHEST = 640  # for a smooth that is still too small at its cap
_COEFFICIENTS = 1600  # that the ladder may add to a model
_COUNTED_LEVELS = 10  # a term with more levels costs about as much as this many would without their blocks


class KLimits:
    """Caps apply to the product of a tensor's margins, and ceilings to each margin."""

    def __init__(
        self, model: Model, max_k: int | None, cleared: frozenset[int] | None = None, copies: int = 0
    ) -> None:
        """``cleared`` is given for a repaired model, whose k have been through a search already.

        It holds the smooths that were adequate. Among many, they are spared another.
        ``copies`` of other rows make no room for coefficients.
        """
        self._model, self.own, self.max_k = model, model.spec.sizes, max_k
        smooths, self._rows = model.spec.smooths, model.target.n - copies
        splines = [index for index, smooth in enumerate(smooths) if is_resizable(smooth)]
        self.ceilings = {index: self._ceiling(index) for index in splines}
        self._copies = [curve_count(smooth, model.frame) for smooth in smooths]
        levels = Counter(smooth.call for smooth in smooths)
        self._counted = [
            min(_COUNTED_LEVELS / (levels[smooth.call] * copies), 1)
            for smooth, copies in zip(smooths, self._copies, strict=True)
        ]
        self.caps = {index: max_k or self._default_cap(index) for index in splines}
        self._many = len(self.caps) > _MANY_SMOOTHS
        # Counting the columns builds the bases, which for a first audit has to wait for ``reserve``.
        self.frugal = cleared is not None and (
            model.target.family.linear
            or model.spec.family.general
            or self._rows - self._spare_rows > _DEAR_COLUMNS
        )
        self.spared = self.tried_alone.intersection(cleared if cleared and self._many else ())

    def reserve(self) -> None:
        """Tell the model which sizes to expect, so that they share their bases. Best before its first fit."""
        for index in self.caps:
            sparing = index in self.tried_alone
            for largest in [self.nearby(index)] if sparing else self.largest_sizes(index):
                self._model.designer.reserve(index, self.path(index, largest))

    @cached_property
    def growable(self) -> list[int]:
        """The smooths that have a k to raise, and a penalty to keep a larger basis in check."""
        return [i for i in self.caps if i not in self.spared and self._own_terms[i + 1].penalties.any()]

    @cached_property
    def tried_alone(self) -> frozenset[int]:
        """The smooths that need not climb with the whole model, as it has many or few are likely to gain."""
        sparing = self.frugal or self._many
        return frozenset(i for i in self.caps if sparing and len(self.own[i]) == 1 and not self.linked(i))

    def linked(self, index: int) -> list[int]:
        """The smooths that share this one's λ, and so its k."""
        smooths = self._model.spec.smooths
        return [i for i in self.caps if smooths[i].link == smooths[index].link] if smooths[index].link else []

    def saturated(self, index: int, size: Size) -> bool:
        """Whether k has reached the number of distinct values on every margin."""
        return all(k >= most for k, most in zip(size, self.ceilings[index], strict=True))

    def steps(self, index: int, size: Size) -> list[Size]:
        """The sizes with one margin doubled, or raised as far as it can go."""
        raised = [self._raise(index, size, margin, 2 * size[margin]) for margin in range(len(size))]
        least = 1.0 if len(size) == 1 else 1.2
        return [
            step for step in raised if prod(step) > least * prod(size) or step == self.ceilings[index] != size
        ]

    def largest_sizes(self, index: int) -> list[Size]:
        """To look ahead to: each margin raised in turn with the others as fitted, then all together."""
        own = self.own[index]
        sizes = [self._raise(index, own, margin, self.caps[index]) for margin in range(len(own))]
        together = own
        while len(own) > 1 and (steps := self._unit_steps(index, together)):
            together = min(steps, key=lambda step: max(k / first for k, first in zip(step, own, strict=True)))
        return [size for size in dict.fromkeys([*sizes, together]) if size != own]

    def nearby(self, index: int) -> Size:
        """For a smooth of one margin: two doublings, or more of a small k."""
        own = self.own[index]
        k = 4 * own[0]
        while k < _NEARBY:
            k *= 2
        return self._raise(index, own, 0, k)

    def path(self, index: int, goal: Size) -> list[Size]:
        """The doublings from the smooth's own k to ``goal``, both included."""
        sizes = [self.own[index]]
        while sizes[-1] != goal:
            sizes.append(tuple(min(2 * k, most) for k, most in zip(sizes[-1], goal, strict=True)))
        return sizes

    def columns(self, index: int, size: Size) -> int:
        return curve_columns(self._model.spec.smooths[index], size) * self._copies[index]

    def describe(self, sizes: Sequence[Size]) -> str:
        return "k = " + ", ".join(" x ".join(map(str, sizes[index])) for index in self.growable)

    def fewer_than_rows(self, sizes: Sequence[Size]) -> bool:
        """Whether the coefficients stay fewer than the rows, unless nothing is added."""
        added = sum(self._added(sizes).values())
        return added == 0 or added < self._spare_rows

    def affordable(self, sizes: Sequence[Size]) -> bool:
        cost = sum(self._counted[index] * added for index, added in self._added(sizes).items())
        return cost <= _COEFFICIENTS and self.fewer_than_rows(sizes)

    def extend(self, index: int) -> bool:
        """Double a default cap, and say whether that allows a larger size."""
        cap = self.caps[index]
        doubled = (2 * cap, *[1] * (len(self.own[index]) - 1))
        columns = self.columns(index, doubled)
        cost = columns * min(_COUNTED_LEVELS / self._copies[index], 1)
        if self.max_k or cost > _FURTHEST or columns > self._rows / 2:
            return False
        before = self.largest_sizes(index)
        self.caps[index] = 2 * cap
        self.reserve()
        return self.largest_sizes(index) != before

    @cached_property
    def _own_terms(self) -> tuple[Term, ...]:
        return self._model.terms(self._model.designer.design(self.own))

    @cached_property
    def _spare_rows(self) -> int:
        return self._rows - sum(term.block.columns for term in self._own_terms)

    def _added(self, sizes: Sequence[Size]) -> dict[int, int]:
        changed = (i for i in self.caps if sizes[i] != self.own[i])
        return {i: self.columns(i, sizes[i]) - self.columns(i, self.own[i]) for i in changed}

    def _unit_steps(self, index: int, size: Size) -> list[Size]:
        steps = (self._raise(index, size, margin, k + 1) for margin, k in enumerate(size))
        return [step for step in steps if step != size]

    def _raise(self, index: int, size: Size, margin: int, wanted: int) -> Size:
        allowed = self.caps[index] // (prod(size) // size[margin])
        k = max(size[margin], min(wanted, allowed, self.ceilings[index][margin]))
        return (*size[:margin], k, *size[margin + 1 :])

    def _ceiling(self, index: int) -> Size:
        model = self._model
        margins = zip(model.spec.smooths[index].margins, model.ceiling(index), self.own[index], strict=True)
        return tuple(max(most, own) if has_k(margin) else own for margin, most, own in margins)

    def _default_cap(self, index: int) -> int:
        own = prod(self.own[index])
        if len(self.own[index]) > 1:
            return max(_TENSOR_COLUMNS, 2 * own)
        cap = 2 * own
        while cap < _LOOK_AHEAD and self.columns(index, (2 * cap,)) <= _REPEATED_COLUMNS:
            cap *= 2
        return max(min(cap, _OVERSHOOT), 2 * own)
