"""Persistence: the stored files, their migrations, and this integration's rows in the recorder."""
