"""The routes, by subject. Each only turns a request into a call, and its result into JSON."""
