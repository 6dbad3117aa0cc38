"""Times edf-audit beside mgcv, gamrs and pyGAM, and writes the tables of docs/speed.md."""
