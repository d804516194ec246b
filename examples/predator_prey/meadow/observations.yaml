observations:
  type: relative
  params: {include_obstacles: false}
