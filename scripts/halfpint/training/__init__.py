"""One training loop, and the parts that each stage hands to it."""
