"""The corpus's download, against a server on this machine and against a mirror."""

import json
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pandas as pd
import pytest

from edf_audit import EdfAuditError
from studies import corpus, reshaping
from studies.downloads import Download, Mirror
from studies.published import rebuild

TABLE = b"x;y;site\n1;10;a\n2;NA;b\n3;1000;c\n4;100;d\n"


@pytest.fixture
def manifest(tmp_path):
    """Two analyses of one good file, one of a file that is not there, and one of a file that has changed."""
    for place in ("served/owner/repo/abc", "mirror/owner/repo"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "good.csv").write_bytes(TABLE)
        (tmp_path / place / "changed.csv").write_bytes(TABLE)
    recipe = {
        "repo": "owner/repo",
        "commit": "abc",
        "csv": {"sep": ";"},
        "derive": {"z": "log10(y)"},
        "keep": "x < 4",
    }
    hashes = {"good": sha256(TABLE).hexdigest(), "lost": "1" * 64, "changed": "2" * 64}
    entries = [
        {"id": name, "formula": "z ~ s(x)", "data": recipe | {"path": f"{file}.csv", "sha256": hashes[file]}}
        for name, file in {"first": "good", "lost": "lost", "changed": "changed", "second": "good"}.items()
    ]
    (path := tmp_path / "analyses.json").write_text(json.dumps(entries))
    return path


@pytest.fixture
def download(tmp_path, monkeypatch):
    pytest.importorskip("pooch")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Download(
            tmp_path / "cache", f"http://127.0.0.1:{server.server_port}/{{repo}}/{{commit}}/{{path}}"
        )
        server.shutdown()


@pytest.fixture
def mirror(tmp_path):
    return Mirror(tmp_path / "mirror")


@pytest.mark.parametrize("source", ["download", "mirror"])
def test_a_file_that_cannot_be_had_leaves_out_only_its_analyses(manifest, tmp_path, request, source):
    problems = rebuild(manifest, request.getfixturevalue(source), tmp_path / "out")
    assert list(problems) == ["lost", "changed"]
    assert "owner/repo/lost.csv" in problems["lost"] and "SHA-256" in problems["changed"]
    first, lost, _, second = corpus.read_manifest(tmp_path / "out")
    for analysis in (first, second):
        assert pd.read_csv(analysis.table()).to_dict("list") == {
            "z": [1, 3],
            "x": [1, 3],
            "y": [10, 1000],
            "site": ["a", "c"],
        }
    with pytest.raises(EdfAuditError, match="lost.csv"):
        lost.table()


def test_only_a_checked_download_is_kept_and_it_is_not_fetched_again(manifest, tmp_path, download):
    rebuild(manifest, download, tmp_path / "out")
    assert [path.read_bytes() for path in download.cache.iterdir()] == [TABLE]
    (tmp_path / "served/owner/repo/abc/good.csv").unlink()
    assert "first" not in rebuild(manifest, download, tmp_path / "again")


def test_every_published_analysis_has_a_recipe_with_a_pinned_source():
    for analysis in corpus.read_manifest():
        data = analysis.data
        assert "item" in data or (len(data["commit"]), len(data["sha256"])) == (40, 64), analysis.id


def test_follow_up_is_split_at_each_event():
    patients = pd.DataFrame({"futime": [2, 3, 5], "death": [1, 0, 1]})
    rows = reshaping.mgus_intervals(patients)
    assert rows[["tend", "event"]].to_numpy().tolist() == [[2, 1], [2, 0], [5, 0], [2, 0], [5, 1]]
    assert np.exp(rows.log_exposure).tolist() == pytest.approx([2, 2, 1, 2, 3])
