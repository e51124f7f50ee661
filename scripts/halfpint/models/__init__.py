"""Define the Transformer and its quantized layers, in PyTorch."""
