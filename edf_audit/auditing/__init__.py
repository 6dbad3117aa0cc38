"""The evidence about each smooth, and the rule that turns it into a verdict."""
