# gridfolk train examples/commons_harvest.yaml --out runs/commons
world: CommonsHarvest-v0
plugins: [commons_harvest.py]
options: {observation: compact}
steps: 500_000
