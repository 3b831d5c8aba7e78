"""The tools that every thread has."""
