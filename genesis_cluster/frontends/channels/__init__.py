"""Telegram, email, webhooks and an IMAP folder. See docs/faculties/channels.md."""
