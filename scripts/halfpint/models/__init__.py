"""The one model definition, in PyTorch."""
