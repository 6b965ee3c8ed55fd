"""Synthetic coronary trees and scans, with exact truth."""
