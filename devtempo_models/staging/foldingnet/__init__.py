"""The `foldingnet` method (Chen, Laube and Stegmaier 2025): an autoencoder of clouds, and a regression of time."""
