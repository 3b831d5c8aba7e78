"""The plugins of a ChatGPT account."""
