# Prose: the sentiment of film reviews, of which some were revised to say the opposite.
#   snakemake --cores 8 --configfile studies/text.yaml
# The data is that of Kaushik, Hovy and Lipton (2020), as one table in data/reviews.csv. Or name your own.

run: [reviews]

studies:
  reviews:
    title: Reviews, original and revised
    table: data/reviews.csv
    columns: {label: sentiment, attribute: version, cluster: pair}  # a review and its revision stay together
    text: [review]
    train: {original: 1700, revised: 190}  # a ninth of the revised ones
    # encoder: sentence-transformers/all-MiniLM-L6-v2  # for a GPU; it needs `pip install '.[text]'`
