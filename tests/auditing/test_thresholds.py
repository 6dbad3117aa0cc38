"""Each threshold is needed: with it the answer is right, and with it switched off the answer is wrong."""

import numpy as np
import pytest

from edf_audit.auditing import thresholds
from edf_audit.auditing.rule import decide
from simulations.ablation import SWITCHED_OFF
from tests.auditing.audits import audited, autoregressive, situation, verdicts
from tests.auditing.test_rule import CASES


def ruled(name):
    evidence, code = CASES[name]
    return lambda: decide(evidence)[1] == code


def noisy(seed, n, curve=np.sin, **options):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, n)
    return audited("y ~ s(x, bs='cr')", {"x": x, "y": curve(3 * x) + rng.normal(0, 0.3, n)}, **options)


def slight(errors, **options):
    """A fault that 30,000 rows show beyond doubt, and that is too small to matter."""
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 30_000)
    return not audited("y ~ s(x, bs='cr')", {"x": x, "y": errors(rng, x)}, max_k=20, **options)["causes"]


def correlated(seed):
    rng, t = np.random.default_rng(seed), np.arange(200)
    return audited("y ~ s(t)", {"t": t, "y": np.sin(t / 60) + 0.3 * autoregressive(rng, 200, 0.6)})


def wave(seed, cycles):
    return noisy(seed, 200, lambda x: 0.5 * np.sin(cycles * 2 * np.pi * x / 3))


def bump(seed):
    return noisy(seed, 250, lambda x: 3 * np.exp(-(((x - 1.2) / 0.45) ** 2)))


RIGHT = {
    "ERROR_SHARE": ruled("a fifth of the error"),
    "FAULT_SHARE": ruled("a fault leaves little"),
    "DOUBTFUL_SHARE": ruled("doubtful detail"),
    "TEMPTING_GAIN": ruled("a fault takes a slight gain"),
    "DISCREPANT": ruled("by a tenth"),
    "LEAST_GAIN": lambda seed=0: verdicts(bump(seed)) != ["too_small"],
    "UNCONFIRMED_CREDIT": lambda seed=0: verdicts(bump(seed)) != ["too_small"],
    "OTHER_OPTIMUM_EDF_GAP": lambda seed=0: "sp =" in situation("weak_cycle", seed)["recommended"],
    "DECISIVE": lambda seed=0: verdicts(noisy(seed, 200)) != ["too_small"],
    "DEPENDENCE_COST": lambda seed=0: verdicts(wave(seed, 4.5)) == ["too_small"],
    "PARAMETER_COST": lambda seed=0: verdicts(wave(seed, 4.5)) == ["too_small"],
    "SPECTRUM_COST": lambda seed=0: verdicts(correlated(seed)) != ["too_small"],
    "FEATURE_COST": lambda seed=0: verdicts(correlated(seed)) != ["too_small"],
    "CROWDED_SHARE": lambda: verdicts(situation("far_value")) == ["unresolved"],
    "OUTLIER_CUT": lambda: slight(lambda rng, x: rng.standard_t(25, len(x))),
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
