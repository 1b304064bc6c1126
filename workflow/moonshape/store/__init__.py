"""What is costly to make, by content. Snakemake does not know this folder, so it never deletes from it."""
