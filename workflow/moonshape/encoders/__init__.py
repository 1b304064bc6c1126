"""From a table's columns to features. What is fitted is plain arrays, so that no pickle is needed."""
