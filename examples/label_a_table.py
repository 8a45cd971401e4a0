"""For a half-labelled table: fill in its labels, save the model, and use that on new rows."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from cvx2 import CVX2Classifier

X, X_new, truth, truth_new = train_test_split(*load_wine(return_X_y=True), random_state=0)
hidden = np.arange(len(truth)) % 2 == 1
y = np.where(hidden, -1, truth)  # -1 marks a row with no label

model = CVX2Classifier().fit(X, y)
solution = model.solution_
print(f"the optimum is proved to be in [{solution.lower_bound:.3f}, {solution.objective:.3f}]")
print(f"filled in rightly: {np.mean(model.transduction_[hidden] == truth[hidden]):.0%}")

model.save("wine.npz")  # it holds no pickle, and none of the rows
print(f"right on new rows: {CVX2Classifier.load('wine.npz').score(X_new, truth_new):.0%}")
