"""The page: served live by `run` and `demo`, and written as one offline file by `--report`."""
