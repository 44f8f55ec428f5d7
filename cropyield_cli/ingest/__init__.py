"""Check the inputs and restate them in one convention."""
