# Snakemake loads this beside any other profile, and these keys win: keep them out of the others.

# With these two, the same command resumes after a kill. The workflow takes its own lock, which
# refuses a second live run, and dies with the process.
rerun-incomplete: true
nolock: true

# Compare inputs by content, whatever their size, so that `touch` or a copy reruns nothing.
max-checksum-file-size: 1000000000000

scheduler: greedy
