"""`cvx2 playground`: a local page for trying the model on points in the plane."""
