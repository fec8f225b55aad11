"""The compiler, random numbers, the heap, threads and interruption. Nothing here knows of MDPs."""
