"""Code for the models of make_calls.R. The round trip runs the same code in R."""

import struct
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from edf_audit.fitting import Model
from edf_audit.fitting.reproduction import reproduce
from edf_audit.model.errors import UnsupportedError
from edf_audit.model.options import ReadOptions
from edf_audit.model.spec import FamilySpec
from edf_audit.sources import read
from edf_audit.sources.code import model_code
from edf_audit.sources.containers.r.serial import read_r
from tests.formula.samples import R_FILES, load


@cache
def models():
    return {model.name.partition("$")[2]: model for model in read(R_FILES / "calls.RData", ReadOptions())}


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("rows_dropped", "data = d[-c(150, 230), ]"),
        ("native_pipe", "data = transform(subset(d, z > 0.2), y = 2 * y)"),
        ("function_literal", "sapply(d$z, function(v, least = 0.2) v > least), ]"),
        ("magrittr_dot", "gam(y ~ s(x), data = fit$model)"),
        ("random_rows", "gam(y ~ s(x), data = fit$model)"),
        ("each_in_loop[[1]]", "gam(y ~ s(x), data = fit$model)"),
        ("do_call_transformed", 'fit_data$sqrt_x <- fit_data[["sqrt(x)"]]\n'),
        ("do_call_transformed", "~ s(sqrt_x) + poly_z_2 + factor_plot, family = binomial, data = fit_data)"),
        ("each_basis$tp", 's(x, bs = "tp", m = 3)'),
        ("settings_in_variables", 'family = Gamma(link = "log"), data = d, method = "ML", select = TRUE'),
        ("two_stage_rho", "rho = 0.3"),
        ("two_stage_gamma_reml", 'method = "REML", gamma = 1.5'),
        ("two_stage_sp", "sp = c(-1, 0.01)"),
        ("gamm_subset$gam", "fit_data <- fit$gam$model\n"),
    ],
)
def test_code_is_the_users_model(name, part):
    assert part in model_code(models()[name], models()[name].spec)


@pytest.mark.parametrize(
    "name", ["bam_offset", "sampled", "rounded", "factor_smooth", "discrete_factor_smooth", "two_stage_sp"]
)
def test_the_guard_passes_a_model_that_was_read_rightly(name):
    model = models()[name]
    fit = reproduce(Model(model.spec, model.frame), model.saved)
    assert fit.edf == pytest.approx([term.edf for term in model.summary.terms], abs=0.05)
    assert fit.spec.smooths == model.spec.smooths


@pytest.mark.parametrize("name", ["sampled", "rounded"])
@pytest.mark.parametrize("misreading", ["weights", "offset", "offset's rows", "covariate", "link", "k"])
def test_the_guard_refuses_a_model_that_was_misread(name, misreading):
    model = models()[name]
    spec, frame, saved = model.spec, dict(model.frame), model.saved
    match misreading:
        case "weights":
            spec = replace(spec, weights=None)
        case "offset":
            spec = replace(spec, offsets=())
        case "offset's rows":
            frame["offset(a)"] = np.roll(frame["offset(a)"], 1)
        case "covariate":
            frame["x"] = frame["x"] ** 1.5
        case "link":
            spec = replace(spec, family=FamilySpec("gaussian", "log"))
        case "k":
            spec = spec.with_sizes([(8,)])
            saved = replace(saved, smooths=())
    with pytest.raises(UnsupportedError, match="not the saved fit"):
        reproduce(Model(spec, frame), saved)


def test_the_factor_smooth_of_an_old_mgcv_is_reproduced():
    (model,) = read(R_FILES / "old_factor_smooth.rds", ReadOptions())
    fit = reproduce(Model(model.spec, model.frame), model.saved)
    assert fit.edf == pytest.approx([term.edf for term in model.summary.terms], abs=0.01)


def test_the_intercept_beside_a_factor_smooth_is_mgcvs():
    """From mgcv 1.9-3. The curves' common trend goes into the intercept, by how their lines are penalised."""
    model = load('I(y + hour/4) ~ s(x) + s(hour, site, bs="fs", k=5, xt="cr")')
    fit = Model(model.spec, model.frame).fit()
    assert (fit.parametric()[0][1], fit.score) == pytest.approx((3.688122, 213.470570), abs=1e-3)


@pytest.mark.parametrize(
    ("locale", "name"), [("CP1252", "größe"), ("CP1251", "рост"), ("CP932", "身長"), (None, "größe")]
)
def test_names_are_read_in_the_writers_encoding(locale, name):
    def counted(text):
        return struct.pack(">i", len(text)) + text

    header = struct.pack(">iii", 3 if locale else 2, 0x40100, 0x20300) + (
        counted(locale.encode()) if locale else b""
    )
    symbol = struct.pack(">ii", 1, 9) + counted(name.encode(locale or "cp1252"))
    assert read_r(b"X\n" + header + symbol).text() == name
