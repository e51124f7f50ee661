"""Cut a trained parent down to a student: trim its vocabulary, measure its parts, and slice it."""
