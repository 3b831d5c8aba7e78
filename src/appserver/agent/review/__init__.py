"""Code review by a model that has not seen the conversation."""
