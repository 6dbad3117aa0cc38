"""Each threshold is needed: with it the answer is right, and with it switched off the answer is wrong."""

import numpy as np
import pytest

from edf_audit.auditing.rule import decide
from edf_audit.model import thresholds
from simulations.ablation import SWITCHED_OFF
from simulations.scoring.data import data_set
from tests.auditing.audits import audited, autoregressive, situation, verdicts
from tests.auditing.test_rule import CASES


def ruled(name):
    evidence, code = CASES[name]
    return lambda: decide(evidence)[1] == code


def slight(errors, **options):
    """A fault that 30,000 rows show beyond doubt, and that is too small to matter."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 30_000)
    return not audited("y ~ s(x, bs='cr')", {"x": x, "y": errors(rng, x)}, max_k=20, **options)["causes"]


def correlated():
    rng, t = np.random.default_rng(1), np.arange(200)
    return audited("y ~ s(t)", {"t": t, "y": np.sin(t / 60) + 0.3 * autoregressive(rng, 200, 0.6)})


def tuning(replicate):
    """The verdict on a data set of the tuning set that has no fault."""
    sample = data_set("no-fault", replicate)
    return audited(sample.formula, sample.table, **sample.keywords)["terms"][0]["verdict"]


def causes(formula, first_error=0.0):
    rng = np.random.default_rng(0)
    x, errors = rng.uniform(size=300), np.append(first_error, rng.normal(size=299))
    return audited(formula, {"x": x, "y": np.sin(2 * np.pi * x) + errors})["causes"]


RIGHT = {
    "ERROR_SHARE": ruled("a fifth of the error"),
    "FAULT_SHARE": ruled("a fault leaves little"),
    "DOUBTFUL_SHARE": ruled("doubtful detail"),
    "TEMPTING_GAIN": ruled("a fault takes a slight gain"),
    "DISCREPANT": ruled("by a tenth"),
    "LEAST_GAIN": lambda: tuning(170) != "too_small",  # a larger k does not lower its true error
    "UNCONFIRMED_CREDIT": lambda: tuning(170) != "too_small",
    "DEPENDENCE_COST": lambda: tuning(400) == "too_small",  # and here it does
    "PARAMETER_COST": lambda: tuning(400) == "too_small",
    "OTHER_OPTIMUM_EDF_GAP": lambda: verdicts(situation("weak_cycle")) == ["too_small"],
    "DECISIVE": lambda: not causes("y ~ s(x, bs='cc')"),
    "SPECTRUM_COST": lambda: verdicts(correlated()) != ["too_small"],
    "FEATURE_COST": lambda: verdicts(correlated()) != ["too_small"],
    "CROWDED_SHARE": lambda: verdicts(situation("far_value")) == ["unresolved"],
    "OUTLIER_CUT": lambda: not causes("y ~ s(x)", 4.6),
    "DESIGN_EFFECT": lambda: slight(lambda rng, x: autoregressive(rng, len(x), 0.07)),
    "LEAST_SPREAD_RATIO": lambda: slight(lambda rng, x: rng.normal(0, 1 + 0.2 * x)),
    "LEAST_DISPERSION": lambda: slight(
        lambda rng, x: rng.negative_binomial(100, 0.95, len(x)), family="poisson"
    ),
}


def test_every_threshold_is_pinned_and_documented(request):
    names = {name for name in vars(thresholds) if name.isupper()}
    methods = (request.config.rootpath / "docs" / "methods.md").read_text(encoding="utf-8")
    assert names == RIGHT.keys() == SWITCHED_OFF.keys()
    assert [name for name in names if f"| `{name}` | {getattr(thresholds, name):g} |" not in methods] == []


@pytest.mark.parametrize("name", RIGHT)
def test_the_threshold_is_needed(name, monkeypatch):
    assert RIGHT[name]()
    monkeypatch.setattr(thresholds, name, SWITCHED_OFF[name][0])
    assert not RIGHT[name]()
