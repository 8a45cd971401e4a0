"""Users' tables, from a file or a DataFrame to features and labels. Not a public interface."""
