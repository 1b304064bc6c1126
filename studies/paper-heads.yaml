# The paper's experiments on CIFAR-10 and PACS with heads on frozen features: 500 models a study, in minutes on a CPU.
#   snakemake --cores 8 --configfile studies/paper.yaml studies/paper-heads.yaml

run: [cifar4-v1, cifar4-v2, pacs, pacs-three, cifar4-algorithms, cifar4-sweep]

studies:
  cifar4-v1: &heads  # three backbones and their combination, five rates, five seeds and five durations
    image_size: 64
    grid: &grid
      frozen: true
      architecture: [mobilenetv3_small_100.lamb_in1k, mobilenetv3_large_100.ra_in1k, resnet18.tv_in1k]
      algorithm: [erm]
      lr: [0.1, 0.5, 2, 8, 30]
      steps: [2, 8, 32, 256, 2048]
      seed: [0, 1, 2, 3, 4]
      batch_size: null
      epochs: null
  cifar4-v2: *heads
  pacs: *heads
  pacs-three: *heads
  cifar4-sweep:
    <<: *heads
    grid: {<<: *grid, algorithm: [erm, decorrelate, reweight]}

  cifar4-algorithms:  # Figure 7's algorithms, on CIFAR4 V1
    title: CIFAR4 V1, five algorithms
    dataset: cifar10
    cells: {airplane: [air, vehicle], bird: [air, animal], automobile: [land, vehicle], horse: [land, animal]}
    train: {air: {vehicle: 4500, animal: 500}, land: {vehicle: 500, animal: 4500}}
    test: {air: {vehicle: 1000, animal: 1000}, land: {vehicle: 1000, animal: 1000}}
    image_size: 64
    grid: {<<: *grid, algorithm: [erm, balanced, irm, groupdro, vrex], seed: [0]}

figures:
  figure-04a: {studies: cifar4-v1, by: [architecture, lr, steps]}
  figure-04b: {studies: cifar4-v1, by: steps}
  figure-05: {studies: cifar4-v1}
  figure-07: {studies: cifar4-algorithms}
  figure-11: {by: steps}
