"""From bytes to what a reader sees, and the excerpt. Pure: no SQL, sockets or settings."""
