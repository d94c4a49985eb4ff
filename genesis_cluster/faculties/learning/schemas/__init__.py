"""From accepted fixes to rewrite rules, and the library that keeps them."""
