"""Numbers in, Matplotlib Axes out. Nothing here shows, saves or changes global settings."""
