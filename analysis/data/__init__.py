"""Input types: cases with their prices, weights, periods and experiment arms."""
