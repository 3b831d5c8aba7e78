"""The SQLite index that lists and searches threads. It is rebuilt from the rollouts whenever it is lost."""
