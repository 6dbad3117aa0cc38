from dataclasses import replace

import numpy as np
import pytest
from pygam import LinearGAM
from scipy import stats

from edf_audit import sources
from edf_audit.fitting.cross_validation import Fold, cross_validate
from edf_audit.fitting.folds import FoldStructure, assign_folds, fold_structure
from edf_audit.model.errors import DataError
from edf_audit.model.frame import Factor, take_rows
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.model.spec import (
    CorrelationSpec,
    ErrorSpec,
    MarginSpec,
    ModelSpec,
    ParametricSpec,
    RandomSpec,
    SmoothSpec,
)

FIVE = AuditOptions(cv=5)


def table(rows=200):
    generator = np.random.default_rng(0)
    x = generator.uniform(size=rows)
    return {
        "x": x,
        "y": np.sin(12 * np.pi * x) + x + generator.normal(0, 0.3, rows),
        "site": generator.integers(0, 17, rows).astype(float),
        "day": generator.integers(0, 50, rows).astype(float),
    }


def smooth(k, variable="x"):
    return ModelSpec("y", (SmoothSpec("s(x)", (MarginSpec((variable,), "cr"),), (k,)),))


@pytest.mark.parametrize("design", [{}, {"group": "site"}, {"time": "day"}, {"group": "site", "time": "day"}])
def test_folds_do_not_depend_on_the_order_of_rows(design):
    frame, options = table(), replace(FIVE, **design)
    order = np.random.default_rng(1).permutation(200)
    folds = assign_folds(frame, options)
    assert set(folds) == set(range(5))
    assert np.array_equal(assign_folds(take_rows(frame, order), options), folds[order])


def test_random_folds_are_equal_and_follow_the_seed():
    folds = assign_folds(table(), FIVE)
    assert np.bincount(folds).tolist() == [40] * 5
    assert not np.array_equal(folds, assign_folds(table(), replace(FIVE, seed=1)))


def test_groups_stay_whole():
    frame = table()
    folds = assign_folds(frame, replace(FIVE, group="site"))
    assert all(len(set(folds[frame["site"] == site])) == 1 for site in range(17))


@pytest.mark.parametrize("group", [None, "week"])
def test_folds_are_blocks_of_time(group):
    frame = table()
    frame["week"] = frame["day"] // 7
    folds = assign_folds(frame, replace(FIVE, time="day", group=group))
    assert all(frame["day"][folds == i].max() < frame["day"][folds == i + 1].min() for i in range(4))


def test_too_few_groups():
    with pytest.raises(DataError, match="20 different values of 'site', but it has 17"):
        assign_folds(table(), AuditOptions(cv=20, group="site"))


def test_scores_and_errors_match_least_squares_by_hand():
    frame = table()
    folds = assign_folds(frame, FIVE)
    means = np.empty((2, 5, 2))
    for degree in (0, 1):
        for fold in range(5):
            train, test = take_rows(frame, folds != fold), take_rows(frame, folds == fold)
            line, squares, *_ = np.polyfit(train["x"], train["y"], degree, full=True)
            errors = test["y"] - np.polyval(line, test["x"])
            density = stats.norm.logpdf(errors, scale=np.sqrt(squares[0] / (160 - degree - 1)))
            means[degree, fold] = density.mean(), np.mean(errors**2)
    candidates = [("mean", ModelSpec("y", ())), ("line", ModelSpec("y", (), (ParametricSpec(("x",)),)))]
    first, second = cross_validate(candidates, frame, FIVE)
    paired = means[1] - means[0]
    assert (first.difference, first.difference_se) == (0, 0)
    assert (second.log_score, second.squared_error) == pytest.approx(means[1].mean(axis=0))
    assert (second.difference, second.squared_error_difference) == pytest.approx(paired.mean(axis=0))
    assert (second.difference_se, second.squared_error_difference_se) == pytest.approx(stats.sem(paired))


def test_a_large_enough_basis_predicts_down_to_the_noise():
    small, large = cross_validate([("5", smooth(5)), ("40", smooth(40))], table(), FIVE)
    assert large.difference > 4 * large.difference_se
    assert 0.07 < large.squared_error < 0.13 < 0.4 < small.squared_error


def test_k_is_capped_by_the_training_rows():
    options = replace(FIVE, group="site")
    full, lower = cross_validate([("17", smooth(17, "site")), ("16", smooth(16, "site"))], table(), options)
    assert full.log_score == pytest.approx(lower.log_score)


def test_pygam_knots_are_learned_without_the_held_out_rows():
    frame = table()
    X, y, held = frame["x"][:, None], frame["y"], frame["x"] > 0.8
    [loaded] = sources.read(LinearGAM().fit(X, y), ReadOptions(data=X, response=y))
    fit = Fold("the end", loaded.frame, held).training_model(loaded.spec).fit(sp=loaded.saved.sp)
    expected = LinearGAM().fit(X[~held], y[~held]).predict(X[held])
    assert fit.predict(take_rows(loaded.frame, held))[0] == pytest.approx(expected, abs=1e-3)


def test_serial_errors_restart_after_the_held_out_block():
    frame = table(20)
    spec = replace(smooth(4), errors=ErrorSpec.in_row_order(0.5))
    folds = assign_folds(frame, FIVE, fold_structure([spec], frame, FIVE))
    model = Fold("the second", frame, folds == 1).training_model(spec)
    assert folds.tolist() == sorted(folds)
    assert np.flatnonzero(model.frame[model.spec.errors.ar_start]).tolist() == [0, 4]


def test_estimated_serial_errors_keep_their_distance_across_the_held_out_block():
    spec = replace(smooth(4), errors=ErrorSpec(CorrelationSpec("AR1")))
    model = Fold("the second", table(10), np.arange(10) // 2 == 1).training_model(spec)
    assert model.frame[model.spec.errors.correlation.covariates[0]].tolist() == [0, 1, 4, 5, 6, 7, 8, 9]


def test_the_groups_that_were_found_reverse_what_random_folds_say():
    generator = np.random.default_rng(2)
    site = np.repeat(np.arange(40), 10)
    x = generator.uniform(size=40)[site]
    frame = {"x": x, "y": x + generator.normal(size=40)[site] + generator.normal(0, 0.2, 400)}
    candidates = [("4", smooth(4)), ("30", smooth(30))]
    assert cross_validate(candidates, frame, FIVE)[1].squared_error_difference < 0
    by_site = cross_validate(candidates, frame, FIVE, structure=FoldStructure(groups=site))
    assert by_site[1].squared_error_difference > 0


def test_folds_follow_the_models_random_effects():
    frame = table()
    spec = replace(smooth(5), errors=ErrorSpec(random=(RandomSpec(("site",)),)))
    folds = assign_folds(frame, FIVE, fold_structure([spec], frame, FIVE))
    assert np.array_equal(folds, assign_folds(frame, replace(FIVE, group="site")))


def test_series_are_cut_in_time_if_they_are_few_or_have_their_own_curves():
    frame = table()
    frame["g"] = Factor(frame["site"].astype(int), tuple(map(str, range(17))))
    own = replace(smooth(5), smooths=(replace(smooth(5).smooths[0], by="g", level="0"),))
    many, few = (FoldStructure(groups, frame["day"]) for groups in (frame["site"], frame["site"] % 3))
    cases = [(smooth(5), many), (smooth(5), few), (own, many)]
    assert [fold_structure([spec], frame, FIVE, found).kind for spec, found in cases] == [
        "groups",
        "time",
        "time",
    ]


def test_folds_in_space_keep_neighbours_together():
    places = np.random.default_rng(3).uniform(size=(600, 2))
    folds = assign_folds({"x": places[:, 0], "y": places[:, 1]}, replace(FIVE, space=("x", "y")))
    nearest = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)[:, 1]
    assert np.mean(folds == folds[nearest]) > 0.85
    assert np.bincount(folds).min() > 90


def test_a_fault_in_one_training_set_names_the_fold():
    frame = table()
    frame["y"] = (frame["day"] > 45).astype(float)
    with pytest.raises(DataError, match="without fold 5 of 5"):
        cross_validate([("", smooth(5))], frame, replace(FIVE, time="day"))


def by_curves(by, levels=(None,)):
    smooths = (replace(smooth(30).smooths[0], label=f"s(x):{level}", by=by, level=level) for level in levels)
    return ModelSpec("y", tuple(smooths))


def test_a_level_with_fewer_rows_than_its_basis_needs_is_scored_with_the_rest():
    frame = table(600)
    frame["g"] = Factor((np.arange(600) < 3).astype(int), ("common", "rare"))
    (score,) = cross_validate([("own", by_curves("g", frame["g"].levels))], frame, FIVE)
    assert score.squared_error == pytest.approx(0.3**2, rel=0.5)


def test_a_fold_that_takes_every_row_of_a_varying_coefficient_is_named():
    frame = table()
    frame["dose"] = 1.0 * (frame["site"] == 0)
    with pytest.raises(DataError, match="no rows left in which 'dose' is not zero"):
        cross_validate([("own", by_curves("dose"))], frame, replace(FIVE, group="site"))
