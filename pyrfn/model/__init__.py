"""The network: backbones, layers, methods and the file that stores them. It knows no task."""
