"""Each kind of teacher has a module here. Teachers exchange text, so any vocabulary will do."""
