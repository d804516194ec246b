"""What every layer needs: errors, typed settings, name tables, limits and files."""
