"""The changes in a repaired model, in words, and its code with a line for each."""

from __future__ import annotations

from typing import assert_never

from edf_audit.model import changes
from edf_audit.model.checks import Check, CheckName
from edf_audit.model.repair import Step
from edf_audit.model.results import ModelAudit, TermAudit
from edf_audit.model.spec import CorrelationSpec
from edf_audit.reports import faults, numbers
from edf_audit.reports.blocks import printable
from edf_audit.reports.terms import aic_name, library, named

_FAMILIES = {
    "nb": "the negative binomial family, nb",
    "scat": "heavy-tailed errors, scat",
    "tw": "the Tweedie family, tw",
}
_BECAUSE: dict[CheckName, str] = {
    "repeated_rows": "copies of a row add no information",
    "sampling_weights": "the weights are not precisions",
    "cyclic_ends": "the cycle closed too early",
    "missing_main_effect": "the levels' curves are centred and cannot differ in height",
    "unequal_variance": "the variance is not constant",
    "outliers": "a few rows are outlying",
    "overdispersion": "the data vary more than the family allows",
    "autocorrelation": "successive errors are correlated",
    "clustering": "rows of a group share part of their error",
    "spatial_correlation": "the errors are correlated in space",
}
_NAME_ROWS = ("outliers", "repeated_rows")
_OF_THE_BASIS = (
    changes.NewSize,
    changes.NewLambda,
    changes.HeldLambda,
    changes.FasterFunction,
    changes.ByReml,
    changes.InterceptsAsSmooths,
)


def steps(model: ModelAudit) -> tuple[Step, ...]:
    return model.repaired.steps if model.repaired else ()


def beyond_k(model: ModelAudit) -> list[Step]:
    """The remedies, as against changes of k and λ."""
    return [step for step in steps(model) if not isinstance(step.change, _OF_THE_BASIS)]


def instead_of_k(model: ModelAudit, term: TermAudit) -> list[Step]:
    return [step for step in beyond_k(model) if term.summary.label in step.smooths]


def remedy(model: ModelAudit, check: Check) -> str | None:
    """What the repair did about a fault, or else what usually mends one."""
    if check.status != "found" or check.measured is None:
        return None
    if mending := [step for step in steps(model) if step.fault == check.name]:
        advice = " ".join(f"{_capitalised(action(model, s))}.{_omission(model, s)}" for s in mending)
        return f"Check those rows. {advice}" if check.name in _NAME_ROWS else advice
    repair = model.repaired
    if repair and all(left.name != check.name for left in (*repair.remaining, *repair.unchecked)):
        return "The repaired model no longer shows it."
    return _declined(model, check) or faults.advice(check.measured)


def sentence(model: ModelAudit, step: Step) -> str:
    fall = (
        f" ({aic_name(model)} falls by {step.aic_fall:.0f})" if step.aic_fall and step.aic_fall >= 1 else ""
    )
    text = f"{_capitalised(action(model, step))}, as {_because(model, step)}{fall}."
    return text + (_omission(model, step) or _held(model, step))


def left(model: ModelAudit) -> list[str]:
    """What the audit of the repaired model still found."""
    repair, sentences = model.repaired, []
    if repair and repair.remaining:
        sentences.append(f"The repaired model still shows {faults.fault_names(repair.remaining)}.")
        sentences += filter(None, (_declined(model, check) for check in repair.remaining))
    if repair and repair.unchecked:
        sentences.append(f"Neither mended nor checked again: {faults.fault_names(repair.unchecked)}.")
    if repair and repair.unresolved:
        names = numbers.listing([named(model, label) for label in repair.unresolved])
        sentences.append(f"Still unresolved: the k of {names}.")
    return sentences


def recommended(model: ModelAudit) -> str | None:
    """The code, under a comment for each change. A lone Python expression stays one, to follow ``gam =``."""
    if not (model.recommended and model.repaired):
        return model.recommended
    lines = [sentence(model, step) for step in steps(model)] + left(model)
    if model.repaired.rough_curve:
        lines.append("The data cannot tell these errors from a rough curve: see the other reading too.")
    comments, code = [f"# {printable(line)}" for line in lines], model.recommended
    if library(model).language == "r" or "\n" in code:
        return "\n".join([*comments, code])
    function, _, arguments = code.partition("(")
    return "\n    ".join([f"{function}(", *comments, arguments])


def action(model: ModelAudit, step: Step) -> str:
    """It starts with a verb, in lower case."""
    match change := step.change:
        case changes.NewSize(labels, before, after):
            verb, size = "raise" if after > before else "lower", library(model).size_name
            sizes = f"from {numbers.size(before)} to {numbers.size(after)}"
            return f"{verb} {size} of {_names(model, labels)} {sizes}"
        case changes.NewLambda(labels, was_fixed):
            if was_fixed:
                return f"estimate the smoothness of {_names(model, labels)}, which the author had fixed"
            return "give each smooth a new penalty"
        case changes.HeldLambda(labels):
            return f"hold the penalty of {_names(model, labels)} at a rougher fit"
        case changes.ShortRange(labels):
            return f"give {_names(model, labels)} a basis of short range"
        case changes.InterceptsAsSmooths():
            return "write the random intercepts as smooths"
        case changes.FasterFunction():
            return "fit it by bam's fast REML"
        case changes.ByReml():
            return "choose the penalties by REML"
        case changes.NewFamily(family):
            return f"use {_FAMILIES.get(family.name, f'the {family.name} family')}"
        case changes.FreeScale():
            return "estimate the scale"
        case changes.InflatedScale(scale, effect, quasi):
            verb = "use the quasi family with its scale fixed" if quasi else "fix the scale"
            return f"{verb} at {scale:g}, which is {effect:.2g} times that of the residuals"
        case changes.VarianceModel(variables):
            return f"let the variance change with {numbers.listing(variables)}"
        case changes.PrecisionWeights(variable):
            return f"weight the rows by their inverse variance along {variable}"
        case changes.CorrelatedErrors(correlation, along, series):
            where = f" along {numbers.listing(along)}" * bool(along)
            return f"use {_structure(correlation)}{where}" + f" within {numbers.listing(series)}" * bool(
                series
            )
        case changes.IndependentErrors():
            return "leave out rho"
        case changes.RandomField(along):
            return f"add a random field over {numbers.listing(along)}"
        case changes.RandomIntercept(groups):
            return f"add a random intercept for {' by '.join(groups)}"
        case changes.GroupCurves(groups, along, bends):
            return f"give each {' by '.join(groups)} a random {'curve' if bends else 'slope'} along {along}"
        case changes.MainEffect(factors):
            return f"add a term for {numbers.listing(factors)}"
        case changes.GroupMeans(variables, groups):
            return f"add each {' by '.join(groups)}'s mean of {numbers.listing(variables)}"
        case changes.NewEnds(variable, (low, high)):
            return f"let the cycle of {variable} run from {low:g} to {high:g}"
        case changes.CycleTerm(variable, period):
            return f"add a term for a cycle of period {period:.10g} in {variable}"
        case changes.Transformation(column):
            name, constant = change.variable, f"{column.constant:.10g}"
            if column.function in ("at_most", "at_least"):
                return f"take {name} as {column.function.replace('_', ' ')} {constant}"
            if column.function == "asinh":
                return f"smooth asinh({name} / {constant})"
            return f"take the log of {name}" + f" + {constant}" * bool(column.constant)
        case changes.Indicator(variable, value):
            return f"add a term for the rows where {variable} is {value:.10g}"
        case changes.AsFactor(variable, levels):
            return f"make {variable} a factor of {levels} levels"
    assert_never(change)


def _because(model: ModelAudit, step: Step) -> str:
    if isinstance(step.change, changes.RandomIntercept):
        return _BECAUSE["clustering"]
    if isinstance(step.change, changes.GroupCurves):
        return "the groups differ in more than their height"
    if isinstance(step.change, changes.GroupMeans):
        return "the effect between groups is not that within them, which the other terms now give"
    if isinstance(step.change, changes.IndependentErrors):
        return "the errors are not correlated"
    if step.fault:
        return _BECAUSE[step.fault]
    match step.change:
        case changes.NewSize(labels, before, after, too_small):
            if after < before:
                return f"{library(model).title} needs fewer coefficients than rows"
            known = any(
                t.verdict in ("too_small", "understated") for t in model.terms if t.summary.label in labels
            )
            why = "a larger basis fits better" if too_small else "its edf settles there"
            return why + " once the rest is mended" * (not known)
        case changes.NewLambda(was_fixed=True):
            return "that setting does not carry over to the new model"
        case changes.NewLambda():
            if len(steps(model)) > 1:
                return "the old ones suit only the old model"
            return "the old ones were never tuned" if model.summary.tuned is False else "that predicts better"
        case changes.HeldLambda():
            return "the usual search would smooth the detail away"
        case changes.ShortRange():
            return "the usual penalty would leave it nearly straight, and take the curve for noise"
        case changes.InterceptsAsSmooths():
            return "gam and bam need them so"
        case changes.FasterFunction():
            return "other methods are slow with so many coefficients"
        case changes.ByReml():
            return "GCV does not suit the new model"
        case changes.CycleTerm():
            return "one smooth cannot hold both it and the trend"
        case changes.Indicator():
            return "they lie apart from the curve through the other values"
        case changes.AsFactor():
            return "its smooth needs nearly one degree of freedom for each"
    return "most rows crowd into a small part of its range"


def _structure(correlation: CorrelationSpec) -> str:
    match correlation.kind:
        case "bam":
            return f"AR(1) errors with rho {correlation.values[0]:g}"
        case "AR1":
            return "AR(1) errors"
        case "ARMA":
            return (
                f"ARMA({correlation.p}, {correlation.q}) errors"
                if correlation.q
                else f"AR({correlation.p}) errors"
            )
    return "errors whose correlation decays exponentially"


def _held(model: ModelAudit, step: Step) -> str:
    written = model.recipe.revision.spec.errors.correlation if model.recipe else None
    estimated = isinstance(step.change, changes.CorrelatedErrors) and not step.change.correlation.fixed
    held = estimated and written is not None and written.fixed
    return " They are fixed at their estimates, as gamm's search could be slow or go astray." * held


def _declined(model: ModelAudit, check: Check) -> str | None:
    tried = [each for each in model.declined if each.step.fault == check.name]
    if not tried or any(step.fault == check.name for step in steps(model)):
        return None
    mildest = min(tried, key=lambda each: each.harm)
    return (
        f"To {action(model, mildest.step)} would predict held-out data {mildest.harm:.0%} worse than your "
        "model does. The mean may lack a term, such as an interaction."
    )


def _omission(model: ModelAudit, step: Step) -> str:
    if step.omitted == "library":
        return f" The code lacks this: {library(model).title} cannot fit it, though mgcv can."
    return " The code lacks this, since it predicts no better than your tuned model." * bool(step.omitted)


def _names(model: ModelAudit, labels: tuple[str, ...]) -> str:
    return numbers.listing([named(model, label) for label in labels], 3)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
