# Small grids for the paper's experiments on CIFAR-10 and PACS, for a machine without a GPU.
#   snakemake --cores 8 --configfile studies/paper.yaml studies/paper-cpu.yaml

run: [cifar4-v1, cifar4-v2, pacs, pacs-three, cifar4-v1-scratch, cifar4-algorithms, cifar4-sweep]

studies:
  cifar4-v1: &small  # the grid of cifar4.yaml, so the two share their runs
    image_size: 64
    runs_per_job: 1
    grid: &grid
      architecture: [mobilenetv3_small_100.lamb_in1k, resnet18.tv_in1k]
      batch_size: [32]
      epochs: [1, 2, 3, 4, 5]
  cifar4-v2: *small
  pacs:
    <<: *small
    grid: {<<: *grid, epochs: [1, 2, 3, 5, 10]}
  pacs-three:
    <<: *small
    grid: {architecture: [mobilenetv3_small_100.lamb_in1k], batch_size: [16, 64], epochs: [1, 2, 3, 5, 10]}
  cifar4-v1-scratch: &smaller
    <<: *small
    grid: {architecture: [mobilenetv3_small_100.lamb_in1k], batch_size: [64], epochs: [1, 2, 3]}
  cifar4-sweep: *smaller

  cifar4-algorithms:  # Figure 7's recipe, on CIFAR4 V1
    title: CIFAR4 V1, four algorithms
    dataset: cifar10
    cells: {airplane: [air, vehicle], bird: [air, animal], automobile: [land, vehicle], horse: [land, animal]}
    train: {air: {vehicle: 4500, animal: 500}, land: {vehicle: 500, animal: 4500}}
    test: {air: {vehicle: 1000, animal: 1000}, land: {vehicle: 1000, animal: 1000}}
    image_size: 64
    augment: domainbed
    optimizer: adam
    freeze_batchnorm: true
    balanced_batches: true
    grid:
      architecture: [mobilenetv3_small_100.lamb_in1k]
      algorithm: [erm, irm, groupdro, vrex]
      draws: 4
      steps: [101, 201, 401, 601]

figures:
  figure-04a: {studies: cifar4-v1, by: [architecture, lr, epochs]}
  figure-04b: {studies: cifar4-v1}
  figure-05: {studies: cifar4-v1}
  figure-07: {studies: cifar4-algorithms}
