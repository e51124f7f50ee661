"""Serve models over HTTP, with LibreTranslate's API."""
