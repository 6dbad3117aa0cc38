import numpy as np
import pandas as pd
import pytest

from studies.intervals import mean, median, share


@pytest.mark.parametrize(("statistic", "truth"), [(mean, 0), (median, 0), (lambda x: share(x > 0), 0.5)])
def test_intervals_cover_when_a_data_set_gives_several_similar_values(statistic, truth):
    """Treating the 320 values as independent would cover about half the time."""
    rng, units = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    found = [
        statistic(pd.Series(rng.normal(size=40)[units] + 0.2 * rng.normal(size=len(units)), units))
        for _ in range(200)
    ]
    assert 0.9 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.99


def test_none_of_seven_has_the_wilson_interval():
    assert share(pd.Series([False] * 7)) == pytest.approx((0, 0, 1.96**2 / (7 + 1.96**2), 7), abs=1e-4)


@pytest.mark.parametrize("statistic", [mean, median, share])
def test_missing_values_are_not_cases(statistic):
    assert statistic(pd.Series([1, np.nan, 1])).cases == 2
    assert statistic(pd.Series([np.nan])).cases == 0
