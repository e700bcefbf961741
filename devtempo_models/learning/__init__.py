"""What every network shares: pretrained weights, batched inference, and one training loop."""
