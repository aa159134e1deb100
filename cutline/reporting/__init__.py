"""From results to pages: each section's conclusion, its translation, and the file formats."""
