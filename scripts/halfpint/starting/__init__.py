"""`halfpint init`: from a newcomer's files to a config that runs."""
