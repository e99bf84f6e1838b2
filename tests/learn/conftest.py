import numpy as np
import pytest


@pytest.fixture
def model():
    """Features on unlike scales and off the origin, and a linear model's logits."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 5)) * [1, 2, 0.5, 1, 0.1] + 3
    return features, (features - 3) @ rng.normal(size=(5, 4))
