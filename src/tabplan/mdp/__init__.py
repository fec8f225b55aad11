"""What a problem is: labels, spaces, the table, its builders, policies and backups."""
