"""Visit detection without Home Assistant, a clock or I/O."""
