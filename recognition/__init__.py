"""Classification, retrieval, regions and sketch search on frozen network features."""
