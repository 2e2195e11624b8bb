"""From a table to a rule and its file."""
