"""The study file: its model, its grids and its templates."""
