"""Penalised regression on arrays: it sees columns and diagonal penalties, never a formula."""
