"""One self-contained page, with its figures and tables."""
