"""The checks for faults, in words: what each looked along, what it measured, and what would mend it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from edf_audit.model.checks import (
    Autocorrelation,
    Check,
    CheckName,
    Clustering,
    CyclicEnds,
    Exemption,
    Measurement,
    MissingMainEffect,
    Outliers,
    Overdispersion,
    RepeatedRows,
    RowName,
    SamplingWeights,
    SpatialCorrelation,
    UnequalVariance,
)
from edf_audit.model.results import ModelAudit
from edf_audit.reports import numbers
from edf_audit.reports.terms import setting

_MOST_ROWS = 8
_MOST_VARIABLES = 6
_UNDECIDED = " These data cannot tell that from a rough curve."
_EXEMPTIONS: dict[Exemption, str] = {
    "in_model": "The model allows for it.",
    "does_not_apply": "It cannot arise in this model.",
    "exact_fit": "The fit leaves no residuals to examine.",
    "few_rows": "There are too few rows.",
    "binary_response": "Single yes-or-no outcomes cannot show it.",
    "no_candidate": "There is nothing to look along.",
    "likelihood": "This family has no residuals of the kind that the check needs.",
}
_DOES_NOT_APPLY: dict[CheckName, str] = {
    "cyclic_ends": "The model has no cyclic smooth.",
    "missing_main_effect": "The model has no smooth by a factor.",
    "sampling_weights": "The model has no weights.",
    "unequal_variance": "The family ties the variance to the mean.",
    "overdispersion": "The model estimates its own dispersion.",
}
_NO_CANDIDATE: dict[CheckName, tuple[str, str]] = {
    "autocorrelation": ("No column puts the rows in order; if they have one, name it with {}.", "time"),
    "clustering": ("No column groups the rows; if they come in groups, name those with {}.", "group"),
    "spatial_correlation": (
        "No columns seem to place the rows; if they have coordinates, name them with {}.",
        "space",
    ),
}
_NAMES: dict[CheckName, str] = {
    "cyclic_ends": "cyclic end points",
    "missing_main_effect": "missing main effects",
}
_PREPOSITIONS: dict[CheckName, str] = {
    "clustering": "by",
    "cyclic_ends": "of",
    "missing_main_effect": "of",
    "spatial_correlation": "over",
    "repeated_rows": "in",
    "sampling_weights": "in",
}


def found(model: ModelAudit) -> list[Check]:
    return with_status(model, "found")


def with_status(model: ModelAudit, status: str) -> list[Check]:
    return [check for check in model.checks if check.status == status]


def fault_name(name: CheckName) -> str:
    return _NAMES.get(name, name.replace("_", " "))


def fault_names(checks: Sequence[Check]) -> str:
    return numbers.listing(list(dict.fromkeys(fault_name(check.name) for check in checks)))


def scope(check: Check, most: int | None = _MOST_VARIABLES) -> str:
    """The fault's name with all that was looked along, such as ``clustering (by site or year)``."""
    along = _along(check, most)
    return f"{fault_name(check.name)} ({along})" if along else fault_name(check.name)


def evidence(model: ModelAudit, check: Check) -> str:
    if check.status == "found" and check.measured:
        return _found(check.measured)
    along = _along(check, _MOST_VARIABLES)
    if check.status == "not_found":
        return " ".join(
            filter(None, [f"No sign of it {along}." if along else "", _absent(check.measured)])
        ) or ("No sign of it.")
    exemption = check.exemption or "in_model"
    if exemption == "no_candidate" and check.name in _NO_CANDIDATE:
        text, keyword = _NO_CANDIDATE[check.name]
        return text.format(setting(model, keyword))
    if exemption == "does_not_apply":
        return _DOES_NOT_APPLY.get(check.name, _EXEMPTIONS[exemption])
    return _EXEMPTIONS[exemption] + (f" None is left {along}." if along and exemption == "in_model" else "")


def advice(measured: Measurement) -> str:
    """What mends this kind of fault, for where the audit has no repaired model to show."""
    match measured:
        case RepeatedRows(time=str()):
            return "If those responses were filled in, model only the ones that were measured."
        case RepeatedRows():
            return "Check whether the copies are a mistake, such as a table joined twice; if so, drop them."
        case SamplingWeights():
            return "Treat them as sampling weights: the model's standard errors and edf assume precisions."
        case CyclicEnds(variable, _, better):
            ends = numbers.listing([f"{end:g}" for end in better or ()])
            return f"Give the cycle of {variable} the ends of its period{f', {ends}' if ends else ''}."
        case MissingMainEffect(factors):
            return f"Add {numbers.listing(factors)} to the formula."
        case UnequalVariance():
            return "Model the variance, as mgcv's gaulss does, or give a bounded response a family that is."
        case Outliers():
            return "Check those rows. If they are real, use a family with heavy tails, such as mgcv's scat."
        case Overdispersion():
            return "Use a family that estimates the dispersion, such as mgcv's nb or a quasi family."
        case Autocorrelation(window=window) if window:
            return "If the response is a rolling mean, model the values that were averaged."
        case Autocorrelation(series=series, coefficients=coefficients, times=times):
            where = f" along {numbers.listing(times)}" * bool(times)
            where += f" within {numbers.listing(series)}" * bool(series)
            return f"Give the model AR({len(coefficients)}) errors{where}, as mgcv's gamm can."
        case Clustering(groups, along=str(along)):
            return f"Give each {' by '.join(groups)} a random slope or curve along {along}."
        case Clustering(groups):
            if not groups:
                return "Find the column that groups those rows, and add a random intercept for it."
            return f"Add a random intercept for {numbers.listing(groups)}."
        case SpatialCorrelation(coordinates):
            return f"Add a smooth of {numbers.listing(coordinates)}, or errors that are correlated in space."
    assert_never(measured)


def named_rows(rows: Sequence[RowName]) -> str:
    return f"row{'s' * (len(rows) != 1)} {numbers.listing([str(row) for row in rows], _MOST_ROWS)}"


def _along(check: Check, most: int | None) -> str:
    sets = [names[0] if len(names) == 1 else f"({', '.join(names)})" for names in check.along if names]
    if () in check.along:
        sets.append("the fitted values" if check.name == "unequal_variance" else "the order of the rows")
    return f"{_PREPOSITIONS.get(check.name, 'along')} {numbers.listing(sets, most, 'or')}" if sets else ""


def _absent(measured: Measurement | None) -> str:
    match measured:
        case Overdispersion():
            return _found(measured)
        case Outliers(furthest=furthest):
            return f"The most extreme residual is {furthest:.1f} robust standard deviations from the curve."
        case CyclicEnds():
            return _closes(measured)
    return ""


def _closes(cycle: CyclicEnds) -> str:
    low, high = cycle.ends
    return f"The cycle of {cycle.variable} closes at {low:g} and {high:g}, a period of {high - low:g}."


def _found(measured: Measurement) -> str:
    match measured:
        case RepeatedRows(rows, str(time)):
            return (
                f"In {len(rows):,} rows the response repeats the one before along {time}, or lies on the "
                f"line between its neighbours, as values that were filled in do: {named_rows(rows)}."
            )
        case RepeatedRows(rows):
            copies = "1 row repeats" if len(rows) == 1 else f"{len(rows):,} rows repeat"
            return f"{copies} an earlier row exactly: {named_rows(rows)}."
        case SamplingWeights():
            return "Rows with larger weights are no more precise, so these look like sampling weights."
        case CyclicEnds(variable, (low, high), better, gain):
            ends = numbers.listing([f"{end:g}" for end in better or ()])
            return (
                f"{_closes(measured)} That makes {variable} = {high:g} the same as {low:g}. End points of "
                f"{ends} fit much better (-2 REML falls by {gain:.0f})."
            )
        case MissingMainEffect(factors):
            names = numbers.listing(factors)
            return f"The levels of {names} differ in height, which their centred curves cannot show."
        case UnequalVariance(variables, ratio):
            along_names = [name or "the fitted values" for name in dict.fromkeys(variables)]
            first, *others = along_names or ["the order of the rows"]
            also = f", and also with {numbers.listing(others)}" if others else ""
            return f"The residuals' standard deviation changes {ratio:.1f}-fold with {first}{also}."
        case Outliers(rows, cut, furthest):
            count = "1 row lies" if len(rows) == 1 else f"{len(rows):,} rows lie"
            return (
                f"{count} more than {cut:.2g} robust standard deviations from the curve, the furthest "
                f"{furthest:.3g}: {named_rows(rows)}."
            )
        case Overdispersion(dispersion):
            return f"With a large k the dispersion is {dispersion:.3g} times what the family assumes."
        case Autocorrelation():
            return _serial(measured)
        case Clustering(groups, count, undecided=undecided, along=str(along)):
            who = f"The {count:,} groups of {numbers.listing(groups)}"
            return f"{who} differ in their trends along {along}.{_UNDECIDED * undecided}"
        case Clustering(groups, count, correlation, _, undecided):
            text = f"Runs of neighbouring rows have correlated errors ({correlation:.2f})."
            if groups:
                who = f"Rows that share {numbers.listing(groups)}"
                text = f"{who} have correlated errors ({correlation:.2f}, in {count:,} groups)."
            return text + _UNDECIDED * undecided
        case SpatialCorrelation(coordinates, reach, share, _, undecided):
            return (
                f"Rows that are close in {numbers.listing(coordinates)} have correlated errors: a field with "
                f"a range of {reach:.3g} holds {share:.0%} of their variance.{_UNDECIDED * undecided}"
            )
    assert_never(measured)


def _serial(serial: Autocorrelation) -> str:
    where = f"along {numbers.listing(serial.times)}" if serial.time else "in the order of the rows"
    within = f" within {numbers.listing(serial.series)}" if serial.series else ""
    kind = f"AR({len(serial.coefficients)})" + " plus noise" * (serial.share < 1)
    kind += f" that recurs after {serial.period} steps" * bool(serial.period)
    if serial.smooth:
        kind = "a smooth curve for each series"
    if serial.window:
        kind = f"a rolling mean of {serial.window} values"
    shared = ""
    if other := serial.shared:
        shared = f" Rows that agree in {numbers.listing([*other.series, *other.times])} share a further part."
    if serial.tied and round(serial.correlation, 2) == 0:
        who = numbers.listing([*serial.series, *serial.times])
        text = f"Rows that agree in {who} share {serial.share:.0%} of their errors' variance"
    else:
        text = f"The errors {where}{within} behave like {kind}, "
        text += f"with a correlation of {serial.correlation:.2f} between neighbours"
    return (
        f"{text} (-2 log likelihood falls by {serial.evidence:.0f}).{shared}{_UNDECIDED * serial.undecided}"
    )
