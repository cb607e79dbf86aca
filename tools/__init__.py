"""Development tools. None of them is shipped."""
