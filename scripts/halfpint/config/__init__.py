"""Define the config's schema, load it from YAML, and choose defaults from the corpus size."""
