"""Turn users' corpora into token ids on disk: read, filter, deduplicate, augment and encode."""
