"""Everything that is derived from the method declarations."""
