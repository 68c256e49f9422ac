"""Similar documents: recsvc beside other nearest-neighbour libraries."""
