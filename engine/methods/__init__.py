"""One package per method, what they share, and the runner that executes them."""
