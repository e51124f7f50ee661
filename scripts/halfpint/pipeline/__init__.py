"""Plan, run, watch and estimate a workflow. This package knows the stages only by the registry."""

from pathlib import Path

# In a clone this folder links to the top-level Snakefile and rules. A wheel holds copies.
WORKFLOW = Path(__file__).absolute().parent.parent / "workflow"
# In a job's environment, this names the folder that holds the run's plan and its jobs' specs.
PLAN_VARIABLE = "HALFPINT_PLAN"
