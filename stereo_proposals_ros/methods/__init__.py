"""The proposal methods, one package per value of the `method` parameter."""
