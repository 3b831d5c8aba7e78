"""How a user arranges threads. What they set here wins over what they set in Codex, which we only read."""
