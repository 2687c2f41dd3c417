"""`evaluate`: findings, and the page that shows them."""
