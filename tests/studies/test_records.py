from functools import partial

import pandas as pd
import pytest

from simulations import beyond
from studies.jobs import read_tables, write_tables
from studies.records import Records, run_share


@pytest.mark.parametrize("jobs", [2, 5])
def test_results_do_not_depend_on_how_tasks_are_dealt(tmp_path, jobs):
    tasks = [partial(beyond._run, "binary, arch", range(start, start + 1), 1) for start in range(3)]
    folders = [tmp_path / str(job) for job in range(jobs)]
    for job, folder in enumerate(folders):
        run_share(tasks, job, jobs).write(folder)
    run_share(tasks, 0, 1).write(tmp_path / "alone")
    alone = Records.read([tmp_path / "alone"]).smooths
    assert alone.edf.nunique() == 3
    pd.testing.assert_frame_equal(Records.read(folders[::-1]).smooths, alone, check_exact=True)


def test_tables_keep_their_text_as_text(tmp_path):
    table = pd.DataFrame({"rival": ["null", "=1+1"], "estimate": [0.25, float("nan")]})
    write_tables({"full": table, "empty": table[:0]}, tmp_path)
    found = read_tables(tmp_path)
    assert list(found["full"].rival) == ["null", "'=1+1"]
    assert list(found["full"].estimate.isna()) == [False, True]
    assert list(found["empty"].columns) == ["rival", "estimate"]
