"""What a user would do with each stored object, as plain data that can be compared."""

import dataclasses

import numpy as np

import credaluq as cq

UNFITTED_COVERAGE = 0.7


def example():
    data = cq.load_example()
    return cq.CredalSet(data["test_logits"][:60], logits=True), data["test_labels"][:60]


def points():
    steps = np.arange(40)
    return np.column_stack([np.sin(steps) + steps % 2, np.cos(steps)]), steps % 2


def of(stored):
    sets, labels = example()
    match type(stored).__name__:
        case "CredalSet":
            return {"repr": repr(stored), "classes": stored.classes, **cq.score(stored)}
        case "CostMatrix":
            return {"costs": stored.action_by_class, "actions": cq.predict(sets, costs=stored)}
        case "Bounds":
            return stored._asdict()
        case "CredalWarning":
            return {"message": str(stored)}
        case "InvalidPrediction":
            return {"message": str(stored), "index": stored.index, "member": stored.member}
        case "LabelSets" if stored.coverage == UNFITTED_COVERAGE:
            return {"sets": stored.fit(sets, labels).predict(sets)}
        case "LabelSets":
            return {"sets": stored.predict(sets), "per_class": stored.per_class}
        case "CredalRegion":
            return {"radius": stored.radius_, "upper": stored.bounds(sets).upper}
        case "Round":
            return {"labelled": stored.labelled, "labels": stored.labels, **of(stored.learner)}
        case "CredalClassifier":
            X, _ = points()
            return {"proba": stored.predict_proba(X), "uncertainty": stored.predict_uncertainty(X)}
    return {field.name: getattr(stored, field.name) for field in dataclasses.fields(stored)}
