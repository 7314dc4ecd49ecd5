"""Mail sources, what a move means, and the learning process."""
