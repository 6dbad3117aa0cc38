"""mgcv models among the objects of an R file."""
