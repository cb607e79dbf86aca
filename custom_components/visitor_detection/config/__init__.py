"""Config entry options: schema, parsing, validation and source discovery."""
