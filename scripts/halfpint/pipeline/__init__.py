"""The logic behind the Snakefile and its rules, here so that it can be imported and tested."""

from pathlib import Path

# In a clone these are links to the top-level files; a wheel holds copies.
WORKFLOW = Path(__file__).absolute().parent.parent / "workflow"
