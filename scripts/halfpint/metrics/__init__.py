"""What each step cost: quality, size and speed."""
