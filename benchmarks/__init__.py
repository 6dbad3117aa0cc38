"""Measurements beside other tools. They need R, which the package and its tests do not."""
