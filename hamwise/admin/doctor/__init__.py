"""Check an installation end to end. Each check gives what it found, or raises HamwiseError with the fix, or a Note."""


class Note(Exception):
    """Worth knowing, but no fault."""
