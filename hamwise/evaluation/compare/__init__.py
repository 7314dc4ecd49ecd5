"""`hamwise compare`: other methods beside Hamwise's own. The only scikit-learn and SciPy, and an extra."""
