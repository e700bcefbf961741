"""The Twin Network of Toulany et al. (2023): a ResNet-50 trained on triplets, and cosine similarity."""
