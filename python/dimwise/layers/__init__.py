"""einops' layers. Import them from `dimwise.layers.torch`."""
