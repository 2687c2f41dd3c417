"""Reading the user's data: frames, columns, labels, dates and missing values."""
