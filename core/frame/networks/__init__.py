"""The 3D networks behind the CNN components, and their training. Imports torch."""
