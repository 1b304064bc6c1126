"""The plain data types that pass between stages."""
