"""Programs that look for faults in dimwise."""
