"""From the evidence on a message to its verdict and action."""
