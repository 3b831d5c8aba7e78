"""What earlier threads taught."""
