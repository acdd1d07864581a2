"""The templates of `ray-motifs submit`, shipped inside the package as `ray_motifs.jobs`."""
