agents:
  predators: {count: 1, speed: 1, stamina: 100}
  preys: {count: 1, speed: 2, stamina: 8}
