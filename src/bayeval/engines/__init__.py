"""A `Model` goes in and parameter draws come out."""
