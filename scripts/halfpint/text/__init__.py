"""Text handling that needs no model. It stays quick to import."""
