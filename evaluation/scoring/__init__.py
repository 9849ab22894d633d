"""The engine: figures, intervals, slices, ranks and comparisons from the outcome table of any oracle."""
