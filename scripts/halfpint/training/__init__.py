"""Train a model. Every stage uses the same loop, and passes it the parts that differ."""
