"""The analysis as functions, with no workflow and no files."""
