"""Fitted pyGAM models, versions 0.8 to 0.12, without importing pyGAM."""
