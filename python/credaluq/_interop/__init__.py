"""Other libraries' arrays, tensors and frames, as NumPy arrays with their names."""
