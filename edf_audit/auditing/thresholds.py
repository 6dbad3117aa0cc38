"""The numbers that turn measurements into verdicts, chosen on the tuning curves of simulations/."""

DISCREPANT = 0.15  # Δ above which the paper calls an edf understated

# A larger basis fits materially better if the curve's expected squared error falls by more than this many
# noise variances,
MATERIAL_GAIN = 3.0
# and by more than this share of the error that remains.
MATERIAL_SHARE = 0.22
# A smooth that uses less than this share of its columns must also gain this much in Mallows's Cp.
ROOMY, ROOMY_GAIN = 0.8, 6.0

# Both are multiplied by these when the errors' variance, or their correlation, had to be estimated,
CAUTION, CORRELATED_CAUTION = 2.0, 6.0
# or by this for a smooth whose roughness the correlated errors account for with no help from a curve.
MIMICKED_CAUTION = 13.0
# A cause that leaves more than this share of a material gain does not explain it.
SURVIVING = 0.6

ELSEWHERE = 3.0  # a difference in edf that marks another optimum of λ
DECISIVE = 10.0  # a fall in -2 REML, or in n log GCV, that noise does not reach
