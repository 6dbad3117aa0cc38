"""Parts of a stored call that would mean something else, or nothing, if they were run again."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from edf_audit.formula.code import ROW_ARGUMENTS
from edf_audit.formula.tree import Call, Name, Node, walk
from edf_audit.sources.containers.r.language import as_tree
from edf_audit.sources.containers.r.objects import RObject
from edf_audit.sources.mgcv.summary import row_count

# The dot of pipes, purrr, data.table and caret; ..1 for an argument that was passed on; mapply's list;
# and the names that our own code gives to other things.
_PLACEHOLDER = re.compile(r"\..*|\*tmp\*|dots|fit|fit_data", re.DOTALL)
_ONLY_ONCE = re.compile(
    r"(\w+::)?(.*sample.*|gamSim|jitter|simulate|cur_data.*|pick|r(norm|unif|binom|pois|exp|gamma|t))"
)
_PARSNIP = (
    Call("::", (Name("mgcv"), Name("gam"))),
    Name("data"),
)  # its function and its own name for the rows
_ROWS = ("data", "subset", *ROW_ARGUMENTS)


def is_lost(node: Node) -> bool:
    """Whether it holds a placeholder, a value that cannot be printed, or a random draw."""
    for part in walk(node):
        match part:
            case Name(name) if _PLACEHOLDER.fullmatch(name):
                return True
            case Call("[[" | "[", (Name("X"), Name("i"))):  # lapply's
                return True
            case Call(function) if _ONLY_ONCE.fullmatch(function):
                return True
    return False


def names_its_rows(gam: RObject) -> bool:
    """Whether the call's data, subset, weights and offset can be evaluated again."""
    call = gam["call"]
    if call["data"].kind not in ("symbol", "call"):
        return False
    if "bam" in gam.classes and gam["df.null"].number() + 1 < (row_count(gam) or 0):
        return False  # bam.update() has added rows
    if (as_tree(call.elements()[0]), as_tree(call["data"])) == _PARSNIP or "qgam" in gam.classes:
        return False  # the call is the package's own
    response = gam["formula"].elements()[1:2] if gam["formula"].kind == "call" else []
    return not any(is_lost(as_tree(part)) for part in (*(call[key] for key in _ROWS), *response))


def fitted_in_a_loop(models: Sequence[RObject]) -> set[int]:
    """The positions of models whose calls name the same data, although they were fitted to different data."""
    alike: dict[tuple[Node, ...], list[int]] = defaultdict(list)
    for index, gam in enumerate(models):
        alike[tuple(as_tree(gam["call"][key]) for key in _ROWS)].append(index)
    groups = [indices for indices in alike.values() if len(indices) > 1]
    return {index for indices in groups if _differ([models[i] for i in indices]) for index in indices}


def _differ(models: Sequence[RObject]) -> bool:
    seen: dict[object, object] = {}
    for gam in models:
        rows = len(gam["linear.predictors"].numbers())
        facts: dict[object, object] = {"rows": rows + len(gam["na.action"].numbers())}
        facts |= {(name, rows): hash(column.numbers().tobytes()) for name, column in gam["model"].items()}
        if any(seen.setdefault(key, value) != value for key, value in facts.items()):
            return True
    return False
