"""A thread's records as numbered events, live and replayed."""
