"""Dependence between rows, as a precision matrix."""
