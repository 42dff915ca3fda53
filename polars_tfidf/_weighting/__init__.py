"""Term weighting: formulas, options, corpus statistics, pruning and ranking."""
