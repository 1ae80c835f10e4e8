"""How each set of weights is made. docs/training.md has the commands."""
