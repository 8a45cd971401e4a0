"""The interior-point method, which gives many digits on up to a few hundred points."""
