# Three published tasks, with default settings: gridfolk sweep examples/warehouse.yaml --out runs/warehouse
world: rware-tiny-4ag-v2
steps: 20_000_000
pictures: false
sweep:
  seed: [0, 1, 2]
  world: [rware-tiny-2ag-v2, rware-tiny-4ag-v2, rware-small-4ag-v2]
