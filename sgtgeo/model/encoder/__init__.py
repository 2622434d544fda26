"""The Hugging Face encoder."""
