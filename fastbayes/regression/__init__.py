"""Linear regression with exact posteriors, as scikit-learn estimators."""
