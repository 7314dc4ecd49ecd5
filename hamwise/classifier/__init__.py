"""From tokens to a verdict, and the update rule. Pure: NumPy, no SQL, no sockets."""
