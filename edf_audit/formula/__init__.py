"""R's model formulas: parsed and evaluated on columns, never run as code."""
