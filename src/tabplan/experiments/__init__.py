"""Many runs: seeds, grids, executors, storage and statistics."""
