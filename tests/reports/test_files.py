import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

from edf_audit import EdfAuditError, Result
from edf_audit.model.results import Failure
from edf_audit.reports.markdown import escape
from tests.reports.audits import HOSTILE, eventful, model, term, unrefitted


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    return eventful(HOSTILE).report(tmp_path_factory.mktemp("report") / "audit.html").read_text("utf-8")


def test_html_is_self_contained_and_names_stay_text(html):
    page = Page(html)
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 4
    assert not {"script", "link", "a"} & set(page.tags)
    assert '<script>alert("x")</script>\\x1b[2J\\n' in page.text
    assert "\u202e" not in html


def test_a_notebook_shows_the_table():
    page = Page(eventful(HOSTILE)._repr_html_())
    assert "table" in page.tags
    assert not {"script", "body"} & set(page.tags)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_in_a_browser_figures_load_and_nothing_overflows(html, tmp_path):
    widths = (360, 1200)
    (tmp_path / "audit.html").write_text(html, "utf-8")
    (tmp_path / "probe.html").write_text(
        "".join(f'<iframe src="audit.html" width="{width}"></iframe>' for width in widths)
        + """<script>onload = () => document.body.textContent = JSON.stringify(Array.from(window, frame => [
            frame.document.documentElement.scrollWidth,
            Array.from(frame.document.images).filter(image => image.naturalWidth).length]))</script>"""
    )
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", f"--user-data-dir={tmp_path}/p"]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    for width, (used, images) in zip(widths, json.loads(Page(dom).text), strict=True):
        assert used <= width
        assert images == 4


def test_markdown_tables_keep_their_shape(tmp_path):
    text = eventful(HOSTILE).report(tmp_path / "audit.md").read_text("utf-8")
    outside_code = re.sub(r"(?s)```.*?```", "", text)
    assert "<script" not in outside_code
    assert "## Reviewer checklist" in text
    for table in re.findall(r"(?m)(?:^\|.*\n)+", outside_code):
        assert len({re.sub(r"\\.", "", row).count("|") for row in table.splitlines()}) == 1


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("s(day_of_year) <2e-16 -0.5", "s(day_of_year) <2e-16 -0.5"),
        ("![a](http://b)", r"!\[a\](http\://b)"),
        ("_a_ *b* <i>&amp;", r"\_a\_ \*b\* &lt;i>&amp;amp;"),
        ("1. a", r"1\. a"),
        ("- a", r"\- a"),
    ],
)
def test_markdown_escapes_only_markup(text, escaped):
    assert escape(text) == escaped


def test_csv_cells_are_not_formulas_but_numbers_stay_numbers(tmp_path):
    result = Result((model(*(term(name, delta=-0.5) for name in ("=1+1", " +A1", "-2", "@x", "a;=1"))),))
    text = result.report(tmp_path / "audit.csv").read_text("utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["label"] for row in rows] == ["'=1+1", "' +A1", "'-2", "'@x", "a;=1"]
    assert '"a;=1"' in text
    assert rows[0]["delta"] == "-0.5"


def test_json_is_strict():
    odd = term(
        ratio=np.float32(0.5), flag=np.True_, delta=np.nan, log_p=-np.inf, recommended_k=(np.int64(5), 8)
    )
    [record] = json.loads(json.dumps(Result((model(odd),)).to_dict(), allow_nan=False))["models"][0]["terms"]
    fields = ("ratio", "flag", "delta", "p_value", "log_p", "recommended_k")
    assert [record[name] for name in fields] == [0.5, True, None, 0, None, [5, 8]]


def test_a_report_lists_what_was_not_audited(tmp_path):
    result = Result((unrefitted(0.9),), (Failure("cut.rds", "it is cut short"),))
    assert "it is cut short" in result.report(tmp_path / "audit.html").read_text("utf-8")


def test_never_over_an_input_even_through_a_link(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("x,y")
    (tmp_path / "link.csv").symlink_to(data)
    with pytest.raises(EdfAuditError, match="it is an input"):
        Result((unrefitted(0.9),), inputs=(data,)).report(tmp_path / "link.csv")
    assert data.read_text() == "x,y"


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_an_interrupted_write_leaves_the_old_report_and_nothing_else(tmp_path, monkeypatch, error):
    def write_half(path, text, **options):
        path.write_bytes(text[:10].encode())
        raise error

    report = tmp_path / "audit.md"
    report.write_text("old")
    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises((KeyboardInterrupt, EdfAuditError)):
        eventful().report(report)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(report, "old")]


def test_plot_draws_both_curves_and_the_ladder():
    figure = eventful("s(x)").plot("s(x)")
    curves, ladder = ({line.get_label(): line.get_ydata()[-1] for line in axes.lines} for axes in figure.axes)
    assert (curves["as fitted, k = 10"], curves["recommended, k = 40"]) == (1, 2)
    assert [ladder[name] for name in ("edf", "ceiling", "ratio 0.8")] == pytest.approx([3.1, 19, 15.4])
    pyplot.close(figure)


def test_without_a_refit_plot_draws_the_ratios():
    figure = Result((unrefitted(0.9),)).plot()
    assert [bar.get_width() for bar in figure.axes[0].patches] == [0.9]
    pyplot.close(figure)
