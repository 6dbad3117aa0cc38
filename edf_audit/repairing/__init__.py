"""Applies remedies to an audited model, refits, audits again, and says what can then be concluded."""
