"""From two walls to measurements, tables and figures."""
