"""The numbers that turn measurements into verdicts, chosen on the tuning curves of simulations/."""

DISCREPANT = 0.15  # Δ above which the paper calls an edf understated

# A larger basis fits materially better if, with λ chosen by REML, AIC falls by more than this,
MATERIAL_GAIN = 6.0
# and by more than this share of the larger fit's edf, which is about that share of its squared error,
MATERIAL_SHARE = 0.25
# and -2 REML agrees by falling more than this. AIC alone is fooled when REML picks a rough fit by chance.
REML_GAIN = 2.0
# REML is not asked once a smooth uses this share of its columns: it favours a basis that small.
SATURATED = 0.8

# Added to the material gain when the errors' variance, or their correlation, had to be estimated.
CAUTION, CORRELATED_CAUTION = 1.0, 8.0
# Added instead for a smooth whose roughness the correlated errors account for with no help from a curve.
MIMICKED_CAUTION = 30.0
# A cause that leaves more than this share of a material gain does not explain it.
SURVIVING = 0.7
