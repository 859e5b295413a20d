"""The strategies: a pool of long-lived workers, and caches."""
