"""Sub-agents: child threads that the model starts and directs."""
