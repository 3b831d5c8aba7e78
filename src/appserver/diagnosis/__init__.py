"""Finding out what is wrong, and reporting it."""
