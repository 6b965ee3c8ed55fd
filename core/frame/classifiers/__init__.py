"""Forests, boosted trees and perceptrons, and the features that they take. Saved as plain arrays."""
