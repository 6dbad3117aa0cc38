"""gamm and gamm4 keep no call, so the arguments for their errors are put together from the mixed model."""

from __future__ import annotations

import re

from edf_audit.formula.tree import Call, Constant, Name, Node, Sum, walk
from edf_audit.sources.containers.r.language import as_tree
from edf_audit.sources.containers.r.objects import RObject


def gamm_arguments(gam: RObject, lme: RObject) -> dict[str, Node]:
    """gamm hands each smooth to lme as a random effect named Xr, within a group of its own."""
    effects = {
        group: as_tree(effect.attribute("formula"))
        for group, effect in lme["modelStruct"]["reStruct"].items()
    }
    own = {group for group, formula in effects.items() if any(map(_is_smooth_effect, walk(formula)))}
    arguments: dict[str, Node] = {}
    if random := [(group, effects[group]) for group in reversed(effects) if group not in own]:
        arguments["random"] = Call("list", (), tuple(random))
    for key, part in (("correlation", "corStruct"), ("weights", "varStruct")):
        structure = lme["modelStruct"][part]
        if structure.classes and structure.classes[0] != "varFixed":  # which is how prior weights are passed
            orders = [
                (name, Constant(structure.attribute(name).number(0)))
                for name in "pq"
                if structure.attribute(name)
            ]
            form = _without_groups(as_tree(structure.attribute("formula")), own)
            arguments[key] = Call(f"nlme::{structure.classes[0]}", (), (("form", form), *orders))
    if gam["method"].text() == "lme.REML":
        arguments["method"] = Constant("REML")
    return arguments


def _is_smooth_effect(node: Node) -> bool:
    return isinstance(node, Name) and re.fullmatch(r"Xr(\.\d+)*", node.name) is not None


def _without_groups(formula: Node, dropped: set[str]) -> Node:
    """``~time | g/g.0/site`` as the user wrote it: ``~time | site``."""
    match formula:
        case Call("~", (Call("|", (covariate, groups)),)):
            kept: list[Node] = [
                node for node in walk(groups) if isinstance(node, Name) and node.name not in dropped
            ]
            while len(kept) > 1:
                kept[:2] = [Call("/", tuple(kept[:2]))]
            return Call("~", (Call("|", (covariate, kept[0])) if kept else covariate,))
    return formula


def gamm4_arguments(gam: RObject, mer: RObject) -> dict[str, Node]:
    """lme4 lists the columns of each grouping factor's effects; a smooth's are under its label."""
    labels = tuple(smooth["label"].text() for smooth in gam["smooth"].elements())
    terms: list[Node] = []
    for group, columns in mer.attribute("cnms").items():
        names = columns.texts()
        if not group.startswith("Xr") and not any(name.startswith(labels) for name in names):
            slopes = tuple(("+", Name(name)) for name in names if name != "(Intercept)")
            terms.append(
                Call("(", (Call("|", (Sum(Constant(float("(Intercept)" in names)), slopes), Name(group))),))
            )
    arguments: dict[str, Node] = {"REML": Constant(False)} if gam["method"].text() == "lmer.ML" else {}
    if terms:
        arguments["random"] = Call("~", (Sum(terms[0], tuple(("+", term) for term in terms[1:])),))
    return arguments
