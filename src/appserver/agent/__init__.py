"""The turn loop, its tools and its prompts."""
