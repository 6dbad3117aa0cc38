"""The pickle machine, without its power to act.

``pickletools`` decodes the opcodes. Every name, call and instance becomes a ``Node``. ``pickle.Unpickler``
will not do even with stand-in classes: it cannot step over joblib's raw arrays, it sizes its memo from an
index in the file, and it hashes nested tuples, which takes exponential time or overflows the stack.
"""

from __future__ import annotations

import io
import math
import pickletools
import warnings
from typing import Any

from edf_audit.sources.containers.limits import MAX_DEPTH, check_limit, object_limit, step_limit
from edf_audit.sources.containers.pickle.objects import MALFORMED, Node, checked_shape, text, whole_number

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_SHORT_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = frozenset(
    opcode.name
    for opcode in pickletools.opcodes
    if any(kind in opcode.name for kind in ("INT", "FLOAT", "STRING", "UNICODE", "BYTE"))
) | {"LONG", "LONG1", "LONG4"}
_LONGEST_KEY = 200


class CutShort(Exception):
    """The data end inside a pickle."""


class NotAPickle(Exception):
    """The data break the rules of the format."""


def unpickle(data: bytes, file_size: int) -> list[Any]:
    """The objects in ``data``: one for each time that ``dump`` wrote to the file."""
    machine = _Machine(data, file_size)
    objects = []
    try:
        with warnings.catch_warnings(action="ignore"):  # of bad escapes in strings
            objects.append(machine.load())
            while data.startswith((b"\x80", b"c", b"("), machine.stream.tell()):
                objects.append(machine.load())
    except MALFORMED as error:
        raise (CutShort if machine.stream.tell() >= len(data) else NotAPickle)(error) from error
    return objects


class _Machine:
    def __init__(self, data: bytes, file_size: int) -> None:
        self.stream = io.BytesIO(data)
        self.steps = self.objects = self.depth = 0
        self.max_steps, self.max_objects = step_limit(file_size), object_limit(file_size)

    def load(self) -> Any:
        """Run one pickle. Its stack is ``stack``, and what lies below each mark is in ``marks``."""
        stack: list[Any] = []
        marks: list[list[Any]] = []
        memo: dict[int, Any] = {}
        for opcode, argument, _ in pickletools.genops(self.stream):
            self.steps += 1
            if self.steps > self.max_steps:
                check_limit(self.steps, self.max_steps, "pickle instructions for a file of its size")
            name = opcode.name
            value: Any = argument
            if name in _LITERALS:
                stack.append(value)
            elif name == "MEMOIZE":
                memo[len(memo)] = stack[-1]
            elif name in ("BINGET", "LONG_BINGET", "GET"):
                stack.append(memo[value])
            elif name in ("BINPUT", "LONG_BINPUT", "PUT"):
                memo[value & 0xFFFFFFFF] = stack[-1]  # larger numbers can be chosen to share a hash
            elif name == "MARK":
                marks.append(stack)
                stack = []
                check_limit(len(marks), MAX_DEPTH, "levels of nesting")
            elif pickletools.markobject in opcode.stack_before or (name == "POP" and not stack):
                marked, stack = stack, marks.pop()
                self._gather(name, marked, stack)
            else:
                self._apply(name, value, stack)
        return stack.pop()

    def _push(self, stack: list[Any], made: Any) -> None:
        self.objects += 1
        check_limit(self.objects, self.max_objects, "objects for a file of its size")
        stack.append(made)

    def _gather(self, name: str, marked: list[Any], stack: list[Any]) -> None:
        """The instructions that take everything since the last mark."""
        match name:
            case "TUPLE":
                self._push(stack, tuple(marked))
            case "LIST" | "FROZENSET":
                self._push(stack, marked)
            case "DICT":
                self._push(stack, {})
                _set_items(stack[-1], marked)
            case "APPENDS" | "ADDITEMS":
                _append(stack[-1], marked)
            case "SETITEMS":
                _set_items(stack[-1], marked)
            case "OBJ" | "INST":
                self._push(stack, Node("instance", marked))

    def _apply(self, name: str, value: Any, stack: list[Any]) -> None:
        match name:
            case "NONE" | "NEWTRUE" | "NEWFALSE":
                stack.append(_CONSTANTS[name])
            case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                self._push(stack, tuple(_pop(stack, _SHORT_TUPLES[name])))
            case "EMPTY_LIST" | "EMPTY_SET":
                self._push(stack, [])
            case "EMPTY_DICT":
                self._push(stack, {})
            case "APPEND":
                _append(stack[-2], _pop(stack, 1))
            case "SETITEM":
                _set_items(stack[-3], _pop(stack, 2))
            case "GLOBAL":
                self._push(stack, Node(value.rpartition(" ")[2]))
            case "STACK_GLOBAL":
                self._push(stack, Node(text(_pop(stack, 2)[1])))
            case "REDUCE" | "NEWOBJ":
                self._push(stack, _call(*_pop(stack, 2)))
            case "NEWOBJ_EX":
                self._push(stack, _call(*_pop(stack, 3)[:2]))
            case "BUILD":
                self._build(stack[-2], stack.pop())
            case "EXT1" | "EXT2" | "EXT4" | "PERSID" | "NEXT_BUFFER":
                self._push(stack, Node("external object"))
            case "BINPERSID":
                self._push(stack, Node("external object", _pop(stack, 1)))
            case "POP":
                stack.pop()
            case "DUP":
                stack.append(stack[-1])

    def _build(self, node: Node, state: Any) -> None:
        node.state = state
        if node.name == "NumpyArrayWrapper":
            node.items = [self._joblib_array(state)]

    def _joblib_array(self, state: dict[str, Any]) -> Any:
        """joblib writes an array's bytes after its description, or a second pickle if it holds objects."""
        size, holds_objects = _item_layout(state["dtype"])
        if holds_objects:
            self.depth += 1
            check_limit(self.depth, MAX_DEPTH, "levels of nesting")
            nested = self.load()
            self.depth -= 1
            return nested
        if state.get("numpy_array_alignment_bytes"):
            self.stream.read(self.stream.read(1)[0])
        shape = checked_shape(state["shape"])
        data = self.stream.read(min(size * math.prod(shape), 2**62))
        return Node("_frombuffer", (data, state["dtype"], shape, state["order"]))


def _item_layout(kind: Node) -> tuple[int, bool]:
    """An item's size in bytes, and whether it holds objects, also for types that are only stepped over."""
    code, state = text(kind.args[0]), kind.state
    if code[0] in "VSU":
        return max(whole_number(state[5]), 0), bool(whole_number(state[7]) & 1)
    return abs(int(code[1:])), code[0] == "O"


def _pop(stack: list[Any], count: int) -> list[Any]:
    return [stack.pop() for _ in range(count)][::-1]


def _call(function: Node, args: Any) -> Node:
    if not isinstance(args, tuple):
        raise TypeError("the arguments of a call are not a tuple")
    if function.name == "_reconstructor":  # how protocols 0 and 1 make an instance
        return Node(args[0].name, args)
    return Node(function.name, args)


def _append(target: Any, items: list[Any]) -> None:
    (target.items if isinstance(target, Node) else target).extend(items)


def _set_items(target: Any, flat: list[Any]) -> None:
    entries = target.entries if isinstance(target, Node) else target
    entries.update(zip(map(_key, flat[::2]), flat[1::2], strict=True))


def _key(key: Any) -> Any:
    """A key whose hash is cheap and cannot be forced to collide. Any other is wrapped."""
    if isinstance(key, str) and len(key) <= _LONGEST_KEY or isinstance(key, int) and key.bit_length() <= 32:
        return key
    return key if isinstance(key, Node) else Node("key", (key,))
