"""File formats that hold models, read without running any of their code."""
