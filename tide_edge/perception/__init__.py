"""What a frame shows, as far as can be told without the language model."""
