"""R's serialisation, read as inert objects."""
