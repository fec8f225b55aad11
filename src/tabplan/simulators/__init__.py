"""The simulator contract, which search and learning both step through."""
