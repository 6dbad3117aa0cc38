"""R values as inert data. Vectors are decoded when asked for, because most of a file is never needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edf_audit.model.errors import FileError
from edf_audit.model.frame import Array

NA_INTEGER = -(2**31)
NUMERIC = ("logical", "integer", "double")
TAGGED = ("pairlist", "call", "environment")


class RObject:
    """A value of the R type ``kind``. What is absent is NULL, so lookups can be chained.

    The content is an array for numbers, a list for strings and lists, (tag, value) pairs for the TAGGED
    kinds, a string for a symbol, or a function that gives one of these.
    """

    __slots__ = ("_content", "attributes", "kind")

    def __init__(self, kind: str, content: Any = None, attributes: dict[str, RObject] | None = None) -> None:
        self.kind = kind
        self._content = content
        self.attributes = attributes

    def __bool__(self) -> bool:
        return self.kind != "NULL"

    def __getitem__(self, name: str) -> RObject:
        return next((value for key, value in self.items() if key == name), NULL)

    @property
    def content(self) -> Any:
        if callable(self._content):
            self._content = self._content()
        return self._content

    @property
    def classes(self) -> list[str]:
        return self.attribute("class").texts()

    def attribute(self, name: str) -> RObject:
        return self.attributes.get(name, NULL) if self.attributes else NULL

    def with_attributes(self, attributes: dict[str, RObject]) -> RObject:
        return RObject(self.kind, self._content, attributes)

    def items(self) -> Sequence[tuple[str, RObject]]:
        """The elements of a container with their names; "" where there is none."""
        if self.kind in TAGGED:
            return self.content
        if self.kind != "list":
            return []
        names = self.attribute("names").texts()
        return list(
            zip(
                names if len(names) == len(self.content) else [""] * len(self.content),
                self.content,
                strict=True,
            )
        )

    def elements(self) -> list[RObject]:
        return [value for _, value in self.items()]

    def strings(self) -> list[str | None]:
        """A character vector, with None for NA. Any other kind has no strings."""
        return self.content if self.kind == "character" else []

    def texts(self) -> list[str]:
        return ["NA" if text is None else text for text in self.strings()]

    def text(self) -> str:
        """A symbol's name, or a vector's first string; "" if there is none."""
        return self.content if self.kind == "symbol" else next(iter(self.texts()), "")

    def numbers(self) -> Array:
        """A flat copy in float64, with nan for NA. Any kind that is not numeric has no numbers."""
        if self.kind not in NUMERIC:
            return np.empty(0)
        values = np.array(self.content, dtype=float)
        if self.kind != "double":
            values[values == NA_INTEGER] = np.nan
        return values

    def array(self) -> Array:
        """The numbers as a matrix, if they have two dimensions."""
        values, shape = self.numbers(), self.attribute("dim").numbers()
        if len(shape) != 2:
            return values
        if not ((shape >= 0) & (shape % 1 == 0)).all() or shape.prod() != values.size:
            raise damaged("a matrix does not have its stated size")
        return values.reshape(shape.astype(int), order="F")

    def number(self, default: float = np.nan) -> float:
        values = self.numbers()
        return float(values[0]) if values.size and np.isfinite(values[0]) else default


NULL = RObject("NULL")

Decoder = Callable[[], list[str | None]]


def damaged(why: str) -> FileError:
    return FileError(f"it is a damaged R file: {why}")
