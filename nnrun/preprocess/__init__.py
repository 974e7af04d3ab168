"""The encoders and the head of a run together, the choice of columns, and what they prepare."""
