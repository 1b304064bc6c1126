"""The built-in algorithms. A file here that has a class of its own name is one.

None imports torch, since the config reads this package: a loss uses its tensors' own methods.
"""
