"""The built-in problems, the Gymnasium adapter, and `load`."""
