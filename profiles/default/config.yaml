# Snakemake loads this beside any other profile. These keys take precedence, so do not set them there.

# These two keys let the same command resume after a kill. The workflow takes a separate lock, which
# refuses a second concurrent run and is released when the process dies.
rerun-incomplete: true
nolock: true

# Compare inputs by content, whatever their size, so that `touch` or a copy reruns nothing.
max-checksum-file-size: 1000000000000

scheduler: greedy
