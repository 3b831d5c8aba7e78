"""Approvals that a model judges."""
