"""What Genesis can do on the user's machine and beyond it, once the trust gate has let it."""
