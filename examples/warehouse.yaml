# gridfolk train examples/warehouse.yaml --out runs/warehouse
world: rware-tiny-4ag-v2
steps: 3_000_000
evaluation: {episodes: 100, checkpoints: 0}
