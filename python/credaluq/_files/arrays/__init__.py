"""Predictions stored as arrays: .npy, .npz and safetensors."""
