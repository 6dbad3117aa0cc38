"""The ladder, the rival causes, and the verdict."""
