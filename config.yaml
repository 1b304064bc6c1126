# The default: three studies on handwritten digits, with no download. docs/config.md lists every key.
# To use your own images or predictions, see studies/own-data.yaml.

run: [digits-spurious, digits-control, digits-quick]  # the studies to build

studies:
  # A constructed demonstration. The label says whether a digit is 5 or more. Each digit has a faint
  # red or blue tint, which in training gives the label away nine times out of ten.
  digits-spurious:
    dataset: digits
    subpopulations: aligned  # the majority is each label's commonest tint
    train:
      low: {red: 450, blue: 50}
      high: {red: 50, blue: 450}
    image_size: 16
    augment: none
    grid: &digits-grid  # each combination is a run, and each run gives a model for each duration
      architecture: [test_resnet, test_efficientnet]  # any timm name
      pretrained: [false]
      lr: [3e-4, 1e-3, 3e-3, 1e-2, 3e-2]
      batch_size: [16, 64]
      epochs: [1, 2, 3, 5, 10]
      seed: [0]

  # The same, but blue is only rare: it says nothing about the label.
  digits-control:
    dataset: digits
    subpopulations: attribute  # the majority is the commonest tint
    train:
      low: {red: 450, blue: 50}
      high: {red: 450, blue: 50}
    image_size: 16
    augment: none
    grid: *digits-grid
    runs_per_job: 5  # these runs are so short that starting a process for each takes a third of the time

  # The first study again, as a quick zoo: hundreds of heads, some of them trained to ignore the tint.
  # That shows the gap's cause, and a model that mends it.
  digits-quick:
    dataset: digits
    subpopulations: aligned
    train:
      low: {red: 450, blue: 50}
      high: {red: 50, blue: 450}
    image_size: 16
    grid: {frozen: true, architecture: [test_resnet, test_efficientnet], pretrained: [false]}
