"""One module a stage, each declaring a Step with its checks."""
