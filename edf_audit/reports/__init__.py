"""Results as text, JSON, tables, figures and report files. Nothing here computes a statistic."""
