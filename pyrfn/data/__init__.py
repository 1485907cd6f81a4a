"""Data directories, audio, archives, features, augmentation and batches."""
