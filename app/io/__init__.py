"""Reading pictures, tables, truth and landmark files, and writing files atomically."""
