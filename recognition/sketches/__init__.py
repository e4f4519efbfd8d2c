"""Finding an album by a sketch, after MARQS (Paulson and Hammond, 2008)."""
