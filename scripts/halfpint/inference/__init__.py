"""Translation with a model file: the `Translator`, both engines, and search."""
