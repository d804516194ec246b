actions: {type: discrete_5}
