# Snakemake loads this beside any other profile. These keys take precedence, so do not set them there.

# Snakemake's lock would outlast a kill. The workflow takes a separate one, which refuses a second
# concurrent run and is released when the process dies.
nolock: true

scheduler: greedy
