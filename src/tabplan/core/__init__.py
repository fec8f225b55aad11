"""What every layer shares: the MDP, policies, backups, random numbers, the heap and the compiler."""
