"""Pre- and post-process text for translation. This needs no engine, and stays quick to import."""
