"""Fitted statsmodels GLMGam results, versions 0.14 and 0.15, without importing statsmodels."""
