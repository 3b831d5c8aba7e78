"""Which requests must wait for each other, and the scheduler that makes them."""
