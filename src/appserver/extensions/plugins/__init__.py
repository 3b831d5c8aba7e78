"""Plugins and the marketplaces that list them."""
