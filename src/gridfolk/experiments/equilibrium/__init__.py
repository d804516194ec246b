"""What each agent could gain by deviating alone."""
