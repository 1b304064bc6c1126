# Your own data. Edit the paths, keep in `run` what you have, then:
#   snakemake --cores 8 --configfile studies/own-data.yaml
# docs/own-data.md describes each way in.

run: [my-images]

studies:
  my-images:
    images: data/images  # a folder <attribute>/<label>/, or a table with path, label and attribute
    subpopulations: aligned  # or `attribute`, where the minority is a rare site, device or group
    image_size: 128

  my-table:
    table: data/loans.csv  # numbers, categories and prose
    columns: {label: repaid, attribute: sex}

  my-predictions:
    predictions: data/zoo.npz  # or a table: label, subpopulation, then a column for each model
    train_shares: {majority: 0.9, minority: 0.1}

  my-accuracies:
    accuracies: data/results.csv  # majority_accuracy and minority_accuracy, one row a model
    test_size: 400
