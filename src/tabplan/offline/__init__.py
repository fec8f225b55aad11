"""From a log to a policy, with an estimate of what it will earn."""
