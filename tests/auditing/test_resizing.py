"""The model with only k raised, where the rows do not allow every k that is wanted."""

import numpy as np

from edf_audit.model.options import ReadOptions
from edf_audit.searching.baseline import as_fitted
from edf_audit.searching.ladder import Ladder
from edf_audit.searching.limits import KLimits
from edf_audit.searching.resizing import resize
from edf_audit.sources import read


def test_the_curves_of_many_levels_give_up_their_columns_first():
    rng, x, plant = np.random.default_rng(0), np.tile(np.arange(7.0), 12), np.repeat(np.arange(12), 7)
    table = {"y": np.sin(x) + rng.normal(0, 0.3, (12, 7)).cumsum(axis=1).ravel(), "x": x, "plant": plant}
    options = ReadOptions(data=table, factors=("plant",))
    (loaded,) = read('y ~ s(x, k=5) + s(x, plant, bs="fs", k=5, m=1)', options)
    model, fit = as_fitted(loaded)
    ladder = Ladder(model, KLimits(model, None), fit, 0.1, None)
    assert resize(ladder, [(7,), (7,)], {}, loaded).fit.sizes == ((7,), (6,))
