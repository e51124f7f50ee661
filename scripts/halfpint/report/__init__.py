"""Summarize a run, select the model to ship, and write the HTML report and the model cards."""
