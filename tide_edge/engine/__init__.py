"""The only code that touches the native library."""
