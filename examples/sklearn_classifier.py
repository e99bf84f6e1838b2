"""Train a credal classifier, and answer only where all its plausible members agree."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from credaluq.sklearn import CredalClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, random_state=0)
model = CredalClassifier(alpha=0.99, per_sample=True, random_state=0).fit(X_train, y_train)

right = model.predict(X_test) == y_test
decided = model.predict_set(X_test).sum(axis=1) == 1
print(f"accuracy on all {len(right)} images: {right.mean():.3f}")
print(f"accuracy on the {decided.sum()} with one admissible class: {right[decided].mean():.3f}")
