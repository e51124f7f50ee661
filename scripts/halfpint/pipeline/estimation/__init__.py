"""`halfpint estimate`: short trials of the real code, in a miniature run made from a sample."""
