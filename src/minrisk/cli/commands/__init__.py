"""What each command does: a module with one function, `run`, that takes its options."""
