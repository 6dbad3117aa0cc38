"""Data sets with a known truth, on which the audit's verdicts are scored."""
