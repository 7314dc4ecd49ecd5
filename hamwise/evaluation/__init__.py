"""Replays, figures, the comparison of methods, and the report. The only scikit-learn."""
