"""Plan mode: questions for the user, and the plan that comes of them."""
