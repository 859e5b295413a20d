"""ansible-core's own integration tests, under stock ssh and under hopstack."""
