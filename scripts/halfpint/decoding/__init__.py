"""The PyTorch engine: the reference that the native one is held to."""
