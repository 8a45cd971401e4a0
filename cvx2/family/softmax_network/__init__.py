"""A network with a softmax hidden layer, and a convex relaxation that bounds all of its widths."""
