"""What a fit says about the outcome: average predictions, comparisons and slopes, and R's point summaries."""
