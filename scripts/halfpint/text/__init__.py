"""Text handling that training and translation share. It imports only the standard library."""
