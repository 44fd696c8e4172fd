"""Build helpers, test models and benchmarks. Run them from the checkout: python -m scripts.NAME."""
