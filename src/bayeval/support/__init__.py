"""What every layer uses: errors, argument checks, limits, threads and array types."""
