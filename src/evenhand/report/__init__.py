"""Result tables in, charts and a page out. Nothing here computes a statistic."""
