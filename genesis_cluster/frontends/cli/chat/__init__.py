"""`genesis chat` and `genesis chats`."""
