"""Plumbing that every domain shares: lifetimes, peers, files, HTTP and logs."""
