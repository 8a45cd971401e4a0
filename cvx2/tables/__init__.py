"""Users' tables and saved models, for `cvx2 fit` and `cvx2 predict`. Not a public interface."""
