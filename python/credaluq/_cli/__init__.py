"""The command line. Only `run` imports Arrow, so that `--help` answers at once."""
