"""The apps of a ChatGPT account."""
