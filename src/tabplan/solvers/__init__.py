"""Planning with a known model, with a true bound on the error."""
