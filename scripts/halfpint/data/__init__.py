"""From users' files to memory-mapped ids: read, clean, learn a vocabulary, encode."""
