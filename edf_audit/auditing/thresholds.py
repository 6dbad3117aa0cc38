"""Every number that turns a measurement into a verdict or a fault. docs/methods.md gives the table."""

# A larger basis is better if the curve's expected squared error falls by this share of what remains.
ERROR_SHARE = 0.22
FAULT_SHARE = 1.0  # in its place, along estimated dependence or where a fault halves the gain
DOUBTFUL_SHARE = 2.5  # and along dependent errors that could have made the detail
LEAST_GAIN, UNCONFIRMED_CREDIT = 2.0, 0.6  # a fall counts for less unless Mallows's Cp falls by this too
TEMPTING_GAIN = 6.0  # a fall in Cp that a fault has to explain
RECOMMENDED_SHARE = 0.8  # of a material fall, which a recommended k may leave, so that a second audit agrees
DECISIVE = 10.0  # a fall in -2 log likelihood, or in Cp, that chance does not reach
OTHER_OPTIMUM_EDF_GAP = 3.0
DISCREPANT = 0.15  # the relative rise in edf that the paper calls understated

# What an explanation of the residuals must pay, in -2 log likelihood.
DEPENDENCE_COST = 4.0  # for not being independent errors
PARAMETER_COST = 3.0  # for each parameter of the errors
SPECTRUM_COST = 8.0  # for further power in one curve
FEATURE_COST = 20.0  # for one cycle, bump or step
DESIGN_EFFECT = 1.2  # dependence that inflates the variance of a mean by less is not reported

CROWDED_SHARE = 0.2  # a covariate is tried as ranks if 80% of its values lie in this share of its range
OUTLIER_CUT = 5.0  # robust standard deviations
LEAST_SPREAD_RATIO = 1.5  # between the largest and the smallest standard deviation
LEAST_DISPERSION = 1.1
