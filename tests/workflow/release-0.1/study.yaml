# store/ and results/ are what commit e8796b4 wrote for this config, without its pages and most figures.
run: [digits]
studies:
  digits:
    dataset: digits
    train: {low: {red: 45, blue: 15}, high: {red: 15, blue: 45}}
    test: {low: {red: 10, blue: 10}, high: {red: 10, blue: 10}}
    image_size: 16
    grid: {architecture: test_resnet, pretrained: false, algorithm: [erm, irm], lr: 0.01, epochs: [1, 2]}
