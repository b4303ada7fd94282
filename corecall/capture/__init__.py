"""What should last: preferences, corrections and tasks, taken from a user's own words."""
