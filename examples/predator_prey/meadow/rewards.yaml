rewards:
  base:
    enabled: true
  shaping:
    - {name: predator_distance, weight: 0.5, applies_to: predator}
