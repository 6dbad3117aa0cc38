"""From a model specification and its data to columns and penalties."""
