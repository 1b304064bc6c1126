# A fairness audit of a table: who earns over $50,000, by sex? Sex is no input of any model.
#   snakemake --cores 8 --configfile studies/table.yaml
# Save UCI Adult (Becker and Kohavi, 1996) with a header row as data/adult.csv, or name your own table.

run: [adult]

studies:
  adult:
    title: Adult, by sex
    table: data/adult.csv
    columns: {label: income, attribute: sex}  # every other column is an input; `features` names fewer
