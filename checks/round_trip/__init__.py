"""Saves models in R, prints our code for each, runs it in R, and compares what it fits."""
