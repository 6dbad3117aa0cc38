"""The library: the calls, their keywords and what they return."""
