"""The paper's procedure on published analyses, and the tables that check its claims."""
