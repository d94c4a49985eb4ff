"""Shows that a running `while` loop will never end. Where the evidence falls short, it claims nothing.

A loop ends when one of its exit conditions changes. Each must therefore be either

- receding: it compares numbers that can only move further apart, or
- repeating: all the values that decide it return to a state that they had before.

`syntax` reads the loop, `exits` works out what decides it, and `watching` follows it as it runs.
"""
