"""Reading users' own folders, listings and Kaldi directories, and downloading archives."""
