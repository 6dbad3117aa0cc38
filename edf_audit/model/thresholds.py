"""Every number that turns a measurement into a verdict or a fault. docs/methods.md explains each."""

# Shares of the curve's remaining squared error, by which a larger basis has to lower it.
ERROR_SHARE = 0.22
FAULT_SHARE = 1.0
DOUBTFUL_SHARE = 2.5
UNCONFIRMED_CREDIT = 0.6

# Falls in Mallows's Cp or in -2 log likelihood.
LEAST_GAIN = 2.0
TEMPTING_GAIN = 6.0
DECISIVE = 10.0

OTHER_OPTIMUM_EDF_GAP = 3.0
DISCREPANT = 0.15

# What an explanation of the residuals must pay, in -2 log likelihood.
DEPENDENCE_COST = 4.0
PARAMETER_COST = 3.0
SPECTRUM_COST = 8.0
FEATURE_COST = 20.0

# The least size of a fault.
DESIGN_EFFECT = 1.2
CROWDED_SHARE = 0.2
OUTLIER_CUT = 5.0
LEAST_SPREAD_RATIO = 1.5
LEAST_DISPERSION = 1.1
