"""The numbers that turn measurements into verdicts."""

DISCREPANT = 0.15  # Δ above which the paper calls an edf understated


def material_gain(edf: float) -> float:
    """The fall in -2 REML above which a larger basis fits materially better."""
    return 2.5
