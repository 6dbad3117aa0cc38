"""One manuscript table of two parts, saved in each way that authors save it."""

import io
import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edf_audit.model.errors import EdfAuditError
from edf_audit.sources.reported.load import read_reported

ROWS = [
    ["A. parametric coefficients", "Estimate", "Std. Error", "t-value", "p-value", ""],
    ["(Intercept)", "0.58", "0.03", "18.20", "< 0.0001", ""],
    ["B. smooth terms", "edf", "Ref.df", "F-value", "p-value", "k"],
    ["s(lag_1)", "8.96", "9.00", "475.74", "< 0.0001", "10"],
    ["te(x,z)", "2.90", "3.61", "51.05", "0.2", "5x4"],
    ["Deviance explained", "45%", "", "", "", ""],
]
LATEX = r"""
\begin{table}[ht] % latex table & more
\caption{R\&D, and the edf}
\begin{tabular}[t]{l>{\raggedright}p{2cm}rrrr}
\toprule
\textbf{Component} & Term & Estimate & EDF & $k$ & $p$ \\[2pt]
\midrule
A. parametric & (Intercept) & 0.58 & & & $<$ 0.001 \\
\cmidrule(lr){1-6}
\multicolumn{2}{l}{\textit{Smooths}} & & & & \\
 & $s(\mathrm{lag\_1})$ & & \textbf{8.96}\textsuperscript{1} & 10 & 0.000 ***\\
\multirow[t]{-2}{*}{\raggedright\arraybackslash B. smooth terms} & te(x,z) &
  & 2.90$^{*}$ & $5 \times 4$ & 0.2\\
\bottomrule
\multicolumn{6}{l}{\textsuperscript{1} Signif. codes: 0 <= '***' < 0.001}\\
\end{tabular}
\end{table}
"""
HTML = """<html><style>td {edf: 1}</style><body><p>The edf, and k.</p><table>
<tr><th>Component<th>Term<th>edf<th>k<th>p
<tr><td rowspan=2>B. smooth terms<td><i>s</i>(lag_1)<td> 8.96<sup>1</sup> <td>10<td>&lt; 0.001
<tr><td>te(x,z)<td><p>2.90</p><td>5&times;4<td>0.2
<tr><td colspan="5">Note: n = 300</table></body></html>"""


def word(rows):
    mark = '<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>1</w:t></w:r>'
    deleted = "<w:del><w:r><w:delText>7</w:delText></w:r></w:del>"

    def cell(text):
        runs = "".join(f"<w:r><w:t>{part.replace('<', '&lt;')}</w:t></w:r>" for part in (text[:2], text[2:]))
        return f"<w:tc><w:p>{deleted}{runs}{mark}</w:p></w:tc>"

    table = "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in rows)
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        body = f'<w:document xmlns:w="{space}"><w:body><w:tbl>{table}</w:tbl></w:body></w:document>'
        archive.writestr("word/document.xml", body)
    return file.getvalue()


def excel(rows):
    pd.DataFrame(rows).to_excel(file := io.BytesIO(), index=False, header=False, startrow=2, startcol=1)
    return file.getvalue()


def delimited(rows, mark, edge=""):
    return "".join(f"{edge}{mark.join(row)}{edge}\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        delimited(ROWS, "\t"),
        delimited(ROWS, "\t").encode("utf-16"),
        delimited(ROWS, ","),
        delimited(ROWS, ";").replace("8.96", "8,96"),
        delimited(ROWS, " | ", "|"),
        delimited(ROWS, " ").replace("5x4", "5 × 4"),
        delimited(ROWS, " & ").replace("\n", " \\\\\n").replace("%", r"\%"),
        LATEX,
        HTML,
        word(ROWS),
        excel(ROWS),
    ],
    ids=[
        "tabs",
        "utf-16",
        "commas",
        "semicolons",
        "markdown",
        "spaces",
        "latex-rows",
        "latex",
        "html",
        "word",
        "excel",
    ],
)
def test_the_same_table(content):
    [model] = read_reported(content)
    found = [(term.label, term.k, term.columns, term.edf) for term in model.summary.terms]
    assert found == [("s(lag_1)", (10,), 9, 8.96), ("te(x,z)", (5, 4), 19, 2.9)]


def test_a_manuscripts_other_tables_are_left_alone():
    others = "\nModel\tAIC\tdf\tn\tp\tq\nm1\t100.2\t12.1\t1\t2\t3\n\nModel\tEDF\tAIC\nm1\t23.2\t812.1\n"
    [model] = read_reported(delimited(ROWS, "\t").replace("8.96", "8.96^a^") + others)
    assert [term.edf for term in model.summary.terms] == [8.96, 2.9]


def test_output_printed_in_a_web_page():
    [model] = read_reported(
        "<pre><code>## k&#39; edf k-index p-value\n## s(x) 9 8.9 0.5 &lt;2e-16</code></pre>\n"
    )
    assert model.summary.terms[0].k_check_p == 2e-16


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%PDF-1.7", "is a PDF"),
        (word(ROWS)[:200], "cannot be opened"),
        (word(ROWS[:2]), "no table of smooths"),
    ],
    ids=["pdf", "cut short", "no smooths"],
)
def test_what_cannot_be_read(content, message):
    with pytest.raises(EdfAuditError, match=message):
        read_reported(content)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from([LATEX, HTML, delimited(ROWS, ","), delimited(ROWS, " ")]), st.data())
def test_a_damaged_table_is_read_or_refused_with_a_message(text, data):
    start = data.draw(st.integers(0, len(text)))
    damage = data.draw(st.text('(){}"\\&\t\n,-0 9ek', max_size=4))
    try:
        models = read_reported(text[:start] + damage + text[start + data.draw(st.integers(0, 12)) :] + "\n")
    except EdfAuditError:
        return
    assert all(0 <= term.edf < term.columns + 0.1 for model in models for term in model.summary.terms)
