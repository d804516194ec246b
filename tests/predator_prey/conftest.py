from rewards.conftest import forget_registrations  # noqa: F401
