from ray_motifs.cli.main import program

program()
