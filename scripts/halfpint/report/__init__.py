"""report/index.html, and the model cards: the summary, with what it takes to trust it."""
