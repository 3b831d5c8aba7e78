"""Model APIs, behind one form of a conversation."""
