"""Ceilings and null spaces are those of mgcv 1.9-4 for the same terms."""

import pandas as pd
import pytest

from edf_audit.model.errors import EdfAuditError
from edf_audit.sources.reported.load import read_reported

GAM_CHECK = """
Method: REML   Optimizer: outer newton
full convergence after 22 iterations.
Model rank =  81 / 81

Basis dimension (k) checking results. Low p-value (k-index<1) may
indicate that k is too low, especially if edf is close to k'.

                           k'   edf k-index p-value
s(x)                     9.00  8.98    0.55  <2e-16 ***
s(log(u + 1)):gNew York  9.00  1.00    1.00    0.06 .
te(z,w)                 24.00  3.00    1.03    0.77
ti(x,v)                 16.00  1.98    0.96    0.17
s(z,w)                  29.00  3.99    1.03    0.81
s(id)                   12.00 10.96      NA      NA
---
Signif. codes:  0 ‘***’ 0.001 ‘**’ 0.01 ‘*’ 0.05 ‘.’ 0.1 ‘ ’ 1
"""
WRAPPED = """
       k'      edf  k-index
s(x)    9 8.973733 1.015678
s(z,w) 19 3.986813 1.033401
       p-value
s(x)    0.5850
s(z,w)  0.7575
"""


def terms(source):
    [model] = read_reported(source)
    return [(t.label, t.k, t.columns, t.null_dim, t.edf) for t in model.summary.terms]


@pytest.mark.parametrize("prefix", ["", "## ", "#> "])
def test_gam_check(prefix):
    text = "\r\n".join(prefix + line for line in GAM_CHECK.splitlines())
    assert terms(text) == [
        ("s(x)", (10,), 9, 1, 8.98),
        ("s(log(u + 1)):gNew York", (10,), 9, 1, 1.0),
        ("te(z,w)", (5, 5), 24, 3, 3.0),
        ("ti(x,v)", (5, 5), 16, 1, 1.98),
        ("s(z,w)", (30,), 29, 2, 3.99),
        ("s(id)", (12,), 12, 0, 10.96),
    ]
    summary = read_reported(text)[0].summary
    assert (summary.method, summary.tuned) == ("REML", True)
    assert (summary.terms[0].k_index, summary.terms[0].k_check_p) == (0.55, 2e-16)
    assert [term.resizable for term in summary.terms] == [True] * 5 + [False]


def test_several_printouts_one_of_them_wrapped():
    first, second = read_reported(GAM_CHECK + WRAPPED)
    assert (len(first.summary.terms), second.summary.method) == (6, None)
    assert [term.k_check_p for term in second.summary.terms] == [0.585, 0.7575]


@pytest.mark.parametrize(
    "text",
    [
        "term,k,edf\ns(x),10,8.7\ns(z),20,2.5\n",
        "Smooth term;EDF;Basis dimension (k);p\ns(x);8,7;10;0,001\ns(z);2,5;20;0,2\n",
        "| term | k | edf |\n|---|--:|--:|\n| s(x) | 10 | 8.7*** |\n| s(z) | 20 | 2.5 |\n",
        '"Smooth\nterm",k,edf\n\x1b[32ms(x)\x1b[0m,10,8.7\ns(z),20,2.5\n',
        "model term k edf\nA s(x) 10 8.7\nOther smooths\n  s(z) 20 2.5\n",
        "term k edf\ns(x) 10 8.7\ns(z) 20 2.5\n",
        "term\tk′\tedf\ns(x)\t9\t8.7\ns(z)\t19\t2.5\n",
        '"","k\'","edf","k-index","p-value"\n"s(x)",9,8.7,1,0.5\n"s(z)",19,2.5,1,0.5\n',
        "term,k,edf\nSmooths,-,-\ns(x),10,8.7\ns(z),20,2.5\nTotal,,11.2\n",
        pd.DataFrame({"k": [10, 20], "edf": [8.7, 2.5]}, index=["s(x)", "s(z)"]),
    ],
)
def test_one_table_written_in_many_ways(text):
    assert terms(text) == [("s(x)", (10,), 9, 1, 8.7), ("s(z)", (20,), 19, 1, 2.5)]


@pytest.mark.parametrize(
    ("label", "k", "basis", "expected"),
    [
        ("s(day)", "12", "cc", ((12,), 10, 0)),
        ("s(day)", "12", "cyclic cubic", ((12,), 10, 0)),
        ("s(x)", "10", "ts", ((10,), 9, 0)),
        ("s(x, k = 10)", "10", "", ((10,), 9, 1)),
        ("s(x,z,w)", "110", "", ((110,), 109, 9)),
        ("te(x,z)", "6x4", "", ((6, 4), 23, 3)),
        ("te(x,z)", "c(6, 4)", "cc x cr", ((6, 4), 19, 1)),
        ("te(x,z)", "25", "", ((5, 5), 24, 3)),
        ("te(x,z)", "5", "", ((5, 5), 24, 3)),
        ("ti(x,z)", "5x5", "", ((5, 5), 16, 1)),
    ],
)
def test_ceiling_and_null_space(label, k, basis, expected):
    table = pd.DataFrame({"term": [label], "k": [k], "edf": [2.0], "basis": [basis]})
    assert terms(table)[0][1:4] == expected


def test_the_reading_of_k_is_stated():
    [as_set], [printed] = read_reported("term,k,edf\na,10,2\n"), read_reported("term,k,edf\na,9,8.9\n")
    assert "not as the k'" in as_set.notes[0]
    assert printed.summary.terms[0].columns == 9
    assert any("read as k'" in note for note in printed.notes)


def test_a_p_value_without_a_k_index_is_not_k_checks():
    assert read_reported("term,k,edf,p-value\na,10,2,0.001\n")[0].summary.terms[0].k_check_p is None


def test_a_model_column_splits_the_table():
    models = read_reported("model,term,k,edf\nbirds,a,10,2\n,b,10,3\nbats,a,10,4\nBirds,c,10,4\n")
    assert [(model.name[-5:], len(model.summary.terms)) for model in models] == [("birds", 3), (" bats", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "empty"),
        ("term,edf\na,2\nb,3\n", "No k is reported for a, b"),
        ("term,k,edf\na,10,12\n", "allows at most 9"),
        ("term,k,edf\na,10,-1\n", "zero or more"),
        ("term,k,edf\na,10,2\nb,ten,2\n", "whole number"),
        ("term,k,edf\na,10,2\nb,,2\n", "'b' has no k"),
        ("term,k,edf\na,10,2\nb,10,\n", "'b' has no edf"),
        ("term,k,edf,EDF\na,10,2,3\n", "Keep only one"),
        ("k' edf k-index p-value\ns(x) 9 2 1 0.5\ns(z) 9 2\n", "should have values"),
        ("       edf Ref.df F p-value\ns(x) 18.9 19.0 26 <2e-16\n", "No k is reported"),
        ("x,y\n1,2\n", "no table of smooths"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(EdfAuditError, match=message):
        read_reported(text)
