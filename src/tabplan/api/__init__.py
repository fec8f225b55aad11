"""The public functions and results. Each takes a name or a path, calls a job, and can show what comes back."""
