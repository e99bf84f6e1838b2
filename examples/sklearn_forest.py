"""A random forest that has seen the digits 0 to 7 meets 8 and 9."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import credaluq as cq
from credaluq.sklearn import predict_credal

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
forest = RandomForestClassifier(random_state=0).fit(X_train[y_train < 8], y_train[y_train < 8])

uncertainty = cq.epistemic(predict_credal(forest, X_test), "log")
print(f"epistemic uncertainty, known digits: {uncertainty[y_test < 8].mean():.3f}")
print(f"epistemic uncertainty, new digits:   {uncertainty[y_test >= 8].mean():.3f}")
