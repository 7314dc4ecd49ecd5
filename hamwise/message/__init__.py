"""From bytes to an excerpt to tokens. Pure: no SQL, no sockets, no settings file."""
