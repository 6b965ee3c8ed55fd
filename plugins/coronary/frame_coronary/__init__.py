"""Coronary arteries in CT: lumen, centrelines and stenosis."""
