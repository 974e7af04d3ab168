"""Using a trained run: predictions, scores on new rows, and exports."""
