"""What a command may touch, and how the operating system holds it to that."""
