"""What a manuscript says of its smooths."""
