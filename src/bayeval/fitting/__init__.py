"""`Fit`, the functions that make one, its tables and its file."""
