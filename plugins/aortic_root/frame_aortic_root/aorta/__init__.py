"""The aorta beyond the root: following it, and measuring it."""
