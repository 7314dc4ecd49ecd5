"""Features, the model, calibration and categories. Pure: no settings, files or chance."""
