"""The ladder of k, and what each larger basis gains."""
