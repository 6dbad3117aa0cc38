"""All that the study and the simulations use beyond the public names. It may change with any release."""

from edf_audit.auditing.run import audit_model
from edf_audit.bases.covariates import Covariates
from edf_audit.bases.registry import has_k
from edf_audit.diagnosing.k_check import k_check
from edf_audit.diagnosing.rows import RowIndex
from edf_audit.engine.criteria import Criterion
from edf_audit.engine.edf import PRIOR_PRECISION, through_root
from edf_audit.engine.significance import fractional_rank_test
from edf_audit.engine.spectrum import Spectrum, vertex
from edf_audit.engine.tails import log_tail
from edf_audit.fitting import Fit, Model
from edf_audit.formula.evaluate import evaluate
from edf_audit.formula.parser import parse, pointing_at
from edf_audit.formula.terms import expand
from edf_audit.formula.tree import column_name, walk
from edf_audit.model import thresholds
from edf_audit.model.frame import Array, Factor, take_rows, values
from edf_audit.model.options import AuditOptions, ReadOptions
from edf_audit.model.spec import Method, ModelSpec, ParametricSpec, Size, SmoothSpec
from edf_audit.reports import blocks
from edf_audit.reports.files import write_whole
from edf_audit.reports.html import render_page
from edf_audit.reports.markdown import render_markdown
from edf_audit.reports.spreadsheet import render_csv
from edf_audit.sources.containers.compression import decompress
from edf_audit.sources.containers.r.serial import read_r
from edf_audit.sources.mgcv.from_formula import load_formula
from edf_audit.sources.table.r_frame import data_frame
from edf_audit.sources.table.read import read_table

# fmt: off
__all__ = [
    # A model, and its fits at any k.
    "Array", "Covariates", "Factor", "Fit", "Method", "Model", "ModelSpec", "ParametricSpec", "ReadOptions",
    "RowIndex", "Size", "SmoothSpec", "has_k", "k_check", "load_formula", "take_rows",
    # The numerics that fit thousands of responses on one design.
    "PRIOR_PRECISION", "Criterion", "Spectrum", "fractional_rank_test", "log_tail", "through_root", "vertex",
    # The corpus's files, recipes and rival formulas.
    "column_name", "data_frame", "decompress", "evaluate", "expand", "parse", "pointing_at", "read_r",
    "read_table", "values", "walk",
    # Verdicts without the cost of a repair, and their ablation.
    "AuditOptions", "audit_model", "thresholds",
    # The study's report.
    "blocks", "render_csv", "render_markdown", "render_page", "write_whole",
]
# fmt: on
