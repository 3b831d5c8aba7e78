"""Live threads, and how threads are stored."""
