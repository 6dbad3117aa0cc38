"""The numbers that turn measurements into verdicts."""

DISCREPANT = 0.15  # Δ above which the paper calls an edf understated


def material_gain(edf: float) -> float:
    """The fall in -2 REML above which a larger basis fits materially better."""
    return 2.5


# Added to the material gain when the errors' variance, or their correlation, had to be estimated.
CAUTION, CORRELATED_CAUTION = 1.0, 2.0
