"""The typed config: its schema, how it is read, and the defaults that follow the corpus."""
