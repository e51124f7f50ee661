"""Sequence-to-sequence models through transformers, which is an extra."""
