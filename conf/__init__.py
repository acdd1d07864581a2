"""The Hydra config groups, shipped inside the package as `ray_motifs.conf`."""
