"""What follows from a known model."""
