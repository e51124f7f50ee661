"""Sequence-level distillation: a teacher translates in shards, which are joined and filtered."""
