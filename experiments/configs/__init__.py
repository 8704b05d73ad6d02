"""One config a file; each docstring gives its command."""
