"""Finding the vessel: its axis, its size, and first walls. Nothing here is learnt."""
