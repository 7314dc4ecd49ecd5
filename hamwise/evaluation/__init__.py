"""Replays of a corpus, and their figures."""
