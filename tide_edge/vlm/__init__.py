"""What is asked of the language model: prompts, decoding, checks of pictures and plain chats."""
