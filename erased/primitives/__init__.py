"""The primitives but for products: for each, its checks, its results' shapes and dtypes, what a
tile of it needs, and its steps. Plan classes and graphs both go through these."""
