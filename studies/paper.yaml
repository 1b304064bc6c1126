# Every experiment of Liang et al., "Accuracy on the Curve" (ICML 2023). It needs a GPU.
#   snakemake --cores 8 --configfile studies/paper.yaml [--config 'run=[pacs]']
# docs/reproducing-the-paper.md explains the settings, and docs/datasets.md where the data comes from.

run: [metashift, waterbirds, cifar4-v1, pacs, officehome, cifar4-v2, cifar4-v1-scratch, pacs-three,
      metashift-algorithms, cifar4-sweep, simulation, simulation-converged, simulation-d-spu, simulation-p-maj]

studies:
  # Spurious correlation: the majority is the cells in which attribute and label go together.
  metashift:
    <<: &fine-tuning
      image_size: 224
      augment: paper
      lr_scale: {backbone: 0.01, head: 0.1}  # what the authors' framework applies to the listed rates
      runs_per_job: 5
      grid: &grid
        architecture:
          - mobilenetv3_small_100.lamb_in1k
          - mobilenetv3_large_100.ra_in1k
          - resnet18.gluon_in1k
          - resnet50.gluon_in1k
          - resnetv2_101.a1h_in1k
        lr: [1e-4, 5e-4, 1e-3, 5e-3, 1e-2]
        batch_size: [8, 16, 32, 64, 128]
        epochs: [1, 5, 10, 25]
    title: MetaShift
    dataset: metashift
    train: &metashift-train {cat: {indoor: 2171, outdoor: 288}, dog: {indoor: 288, outdoor: 2171}}
    test: &metashift-test {cat: {indoor: 200, outdoor: 200}, dog: {indoor: 200, outdoor: 200}}

  waterbirds:
    <<: *fine-tuning
    title: Waterbirds
    dataset: waterbirds
    train: {landbird: {land: 1600, water: 400}, waterbird: {land: 400, water: 1600}}
    test: {landbird: {land: 200, water: 200}, waterbird: {land: 200, water: 200}}

  cifar4-v1: &cifar4
    <<: *fine-tuning
    title: CIFAR4 V1
    dataset: cifar10
    cells:
      airplane: [air, vehicle]
      bird: [air, animal]
      automobile: [land, vehicle]
      horse: [land, animal]
    train: {air: {vehicle: 4500, animal: 500}, land: {vehicle: 500, animal: 4500}}
    test: {air: {vehicle: 1000, animal: 1000}, land: {vehicle: 1000, animal: 1000}}

  # A rare subpopulation: the majority is one attribute.
  pacs: &pacs
    <<: *fine-tuning
    title: PACS
    dataset: pacs
    subpopulations: attribute
    majority: photo
    train: {photo: 1200, cartoon: 600}
    test: {photo: 400, cartoon: 400}

  officehome:
    <<: *fine-tuning
    title: OfficeHome
    dataset: officehome
    subpopulations: attribute
    train: {product: 3965, clipart: 800}
    test: {product: 400, clipart: 400}

  cifar4-v2:
    <<: *cifar4
    title: CIFAR4 V2
    subpopulations: attribute
    train: {air: {vehicle: 4500, animal: 500}, land: {vehicle: 4500, animal: 500}}

  cifar4-v1-scratch:  # Figure 4(c)
    <<: *cifar4
    title: CIFAR4 V1 from scratch
    grid: {<<: *grid, pretrained: [false]}

  pacs-three:  # Figure 6
    <<: *pacs
    title: PACS, three domains
    train: {photo: 600, cartoon: 600, sketch: 600}
    test: {photo: 400, cartoon: 400, sketch: 400}

  metashift-algorithms:  # Figure 7, with DomainBed's recipe
    title: MetaShift, four algorithms
    dataset: metashift
    train: *metashift-train
    test: *metashift-test
    image_size: 224
    augment: domainbed
    optimizer: adam
    freeze_batchnorm: true
    balanced_batches: true
    runs_per_job: 5
    grid:
      architecture: [resnet50.gluon_in1k]
      algorithm: [erm, irm, groupdro, vrex]
      draws: 20
      steps: [501, 1001, 1501, 2001, 2501, 3001, 3501, 4001, 4501, 5001]

  cifar4-sweep:  # Figure 8
    <<: *cifar4
    subpopulations: attribute
    majority: vehicle
    sweep:
      - title: CIFAR4 sweep, level 1
        train: {air: {vehicle: 3500, animal: 1500}, land: {vehicle: 2500, animal: 2500}}
      - title: CIFAR4 sweep, level 2
        train: {air: {vehicle: 4000, animal: 1000}, land: {vehicle: 2000, animal: 3000}}
      - title: CIFAR4 sweep, level 3
        train: {air: {vehicle: 4500, animal: 500}, land: {vehicle: 1500, animal: 3500}}
      - title: CIFAR4 sweep, level 4
        train: {air: {vehicle: 4750, animal: 250}, land: {vehicle: 1250, animal: 3750}}

  # Appendix D, as in simulation.yaml
  simulation:
    title: Simulation
    simulation: {}
  simulation-converged:
    title: Simulation, after 1,000 epochs
    simulation: {}
    grid: {epochs: [1000], seed: [0, 1]}
  simulation-d-spu:
    sweep:
      - {title: Simulation with d_spu = 10, simulation: {d_spu: 10}}
      - {title: Simulation with d_spu = 20, simulation: {d_spu: 20}}
      - {title: Simulation with d_spu = 30, simulation: {d_spu: 30}}
      - {title: Simulation with d_spu = 40, simulation: {d_spu: 40}}
      - {title: Simulation with d_spu = 50, simulation: {d_spu: 50}}
  simulation-p-maj:
    sweep:
      - {title: Simulation with p_maj = 0.5, simulation: {p_maj: 0.5}}
      - {title: Simulation with p_maj = 0.6, simulation: {p_maj: 0.6}}
      - {title: Simulation with p_maj = 0.7, simulation: {p_maj: 0.7}}
      - {title: Simulation with p_maj = 0.8, simulation: {p_maj: 0.8}}
      - {title: Simulation with p_maj = 0.9, simulation: {p_maj: 0.9}}

figures:
  figure-01: {kind: id-ood, studies: &six [metashift, waterbirds, cifar4-v1, pacs, officehome, cifar4-v2]}
  figure-02: {kind: moon, studies: *six}
  figure-03: {kind: samples, studies: *six}
  figure-04a: {kind: settings, studies: metashift, by: [architecture, lr, batch_size, epochs]}
  figure-04b: {kind: split, studies: metashift, by: epochs}
  figure-04c: {kind: overlay, studies: [cifar4-v1, cifar4-v1-scratch]}
  figure-05: {kind: mixture, studies: metashift}
  figure-06: {kind: subpopulations, studies: pacs-three}
  figure-07: {kind: split, studies: metashift-algorithms, by: algorithm}
  figure-08: {kind: sweep, studies: cifar4-sweep}
  figure-09: {kind: probit, studies: *six}
  figure-10: {kind: agreement, studies: *six}
  figure-11: {kind: split, studies: [waterbirds, cifar4-v1, pacs, officehome, cifar4-v2], by: epochs}
  figure-12: {kind: settings, studies: simulation, by: [lr, batch_size, epochs]}
  figure-13: {kind: moon, studies: [simulation, simulation-converged]}
  figure-14: {kind: moon, studies: [simulation-d-spu, simulation-p-maj], columns: 5}
  appendix-e: {kind: theorem, studies: [cifar4-v1, cifar4-sweep]}
