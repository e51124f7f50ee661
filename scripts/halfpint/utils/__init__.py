"""Provide small helpers that know nothing about translation."""
