"""For code that comes from R: its other names for our functions, and what to write for what we lack."""
