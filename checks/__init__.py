"""Checks that need R, and so are not among the tests."""
