"""The Q-learners. Importing a tabular one loads no PyTorch, so the registry names each by its own module."""
