"""Measure a model's quality, throughput and latency."""
