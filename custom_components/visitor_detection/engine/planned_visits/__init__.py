"""Planned visits: calendar synchronisation, sensor evidence and outcomes."""
