"""scikit-learn estimators: each puts one kind of features in front of one classifier."""
