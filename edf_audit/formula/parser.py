"""Text to tree, by precedence climbing over R's operators."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from edf_audit.formula.tokens import Token, tokenize
from edf_audit.formula.tree import BINARY, UNARY, Call, Constant, Mistake, Name, Node, Span, Sum
from edf_audit.model.errors import FormulaError

MAX_LENGTH = 50_000
MAX_DEPTH = 60
_CONTEXT = 60  # characters shown on each side of a mistake
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "NA": math.nan, "Inf": math.inf}


def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    with pointing_at(text):
        return _Parser(text).whole()


@contextmanager
def pointing_at(text: str) -> Iterator[None]:
    """Turn a Mistake into a FormulaError that shows the text, with carets under the place."""
    try:
        yield
    except Mistake as mistake:
        if mistake.span is None:
            raise FormulaError(str(mistake)) from None
        start, end = mistake.span
        first = max(0, start - _CONTEXT)
        shown = "".join(c if c.isprintable() else " " for c in text[first : start + _CONTEXT])
        carets = " " * (start - first) + "^" * min(end - start, _CONTEXT)
        raise FormulaError(f"{mistake}\n  {shown}\n  {carets}") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = list(tokenize(text))
        self.index = 0

    def whole(self) -> Node:
        node = self._expression(0, 0)
        if self._next.kind != "end":
            raise self._unexpected("an operator such as '+'")
        return node

    def _expression(self, floor: int, depth: int) -> Node:
        """An operand, and every operator after it that binds more tightly than ``floor``."""
        start = self._next.span[0]
        left = self._operand(depth)
        while self._next.kind == "sign" and BINARY.get(self._next.text, 0) > floor:
            depth += 1
            if self._at("+", "-"):
                rest = []
                while self._at("+", "-"):
                    rest.append((self._take().text, self._expression(BINARY["+"], depth)))
                left = Sum(left, tuple(rest), self._since(start))
            else:
                operator = self._take().text
                right = self._expression(BINARY[operator] - (operator == "^"), depth)
                left = Call(operator, (left, right), (), self._since(start))
        return left

    def _operand(self, depth: int) -> Node:
        token = self._next
        if depth > MAX_DEPTH:
            raise Mistake(f"The formula is nested more than {MAX_DEPTH} deep", token.span)
        if token.kind == "end" or (token.kind == "sign" and not self._at("(", *UNARY)):
            raise self._unexpected("a name or a number")
        self._take()
        if token.kind == "number":
            return Constant(float(token.text.removesuffix("L")), token.span)
        if token.kind == "string":
            return Constant(token.text, token.span)
        if token.kind == "word" and token.text in _CONSTANTS:
            return Constant(_CONSTANTS[token.text], token.span)
        if token.kind != "sign":
            return self._name_or_call(token, depth)
        inner = self._expression(UNARY.get(token.text, 0), depth + 1)
        if token.text == "(":
            self._close(token)
        return Call(token.text, (inner,), (), self._since(token.span[0]))

    def _name_or_call(self, token: Token, depth: int) -> Node:
        start = token.span[0]
        if self._at("::") and self.tokens[self.index + 1].kind == "word":  # mgcv::s is s
            self._take()
            token = self._take()
        if not self._at("("):
            return Name(token.text, self._since(start))
        bracket = self._take()
        arguments, keywords = [], {}
        while not self._at(")") and self._next.kind != "end":
            key = self._keyword()
            value = self._expression(0, depth + 1)
            if key is None:
                arguments.append(value)
            elif key.text in keywords:
                raise Mistake(f"'{key.text}' is given twice", key.span)
            else:
                keywords[key.text] = value
            if not self._at(","):
                break
            self._take()
        self._close(bracket)
        return Call(token.text, tuple(arguments), tuple(keywords.items()), self._since(start))

    def _keyword(self) -> Token | None:
        if self._next.kind in ("word", "name", "string") and self.tokens[self.index + 1][:2] == ("sign", "="):
            key = self._take()
            self._take()
            return key
        return None

    def _close(self, bracket: Token) -> None:
        if self._next.kind == "end":
            raise Mistake("This bracket is never closed", bracket.span)
        if not self._at(")"):
            raise self._unexpected("',' or ')'")
        self._take()

    def _unexpected(self, wanted: str) -> Mistake:
        token = self._next
        if token.kind == "end":
            return Mistake(f"The formula ends where {wanted} should follow", token.span)
        spaced = token.kind == "word" and self.tokens[self.index - 1].kind == "word"
        hint = ". A name with a space in it goes between `backticks`" if spaced else ""
        return Mistake(f"Expected {wanted}, but found {token.text!r}{hint}", token.span)

    @property
    def _next(self) -> Token:
        return self.tokens[self.index]

    def _at(self, *signs: str) -> bool:
        return self._next.kind == "sign" and self._next.text in signs

    def _take(self) -> Token:
        self.index += 1
        return self.tokens[self.index - 1]

    def _since(self, start: int) -> Span:
        return start, self.tokens[self.index - 1].span[1]
