"""Finding the coronary lumen in a CT angiogram."""
