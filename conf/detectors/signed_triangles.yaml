signed_triangles: {}
