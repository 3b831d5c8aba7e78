"""A spoken conversation beside a thread, over OpenAI's Realtime API."""
