"""A deep ensemble and Monte Carlo dropout, near to and far from their training data."""

import torch
from torch import nn
from torch.utils.data import DataLoader

import credaluq as cq
from credaluq.torch import predict_credal

torch.manual_seed(0)
centres = torch.tensor([[0.0, 1.0], [-1.0, -1.0], [1.0, -1.0]])
y = torch.randint(3, (300,))
X = centres[y] + 0.5 * torch.randn(300, 2)


def trained():
    model = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 3))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(60):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(X), y).backward()
        optimizer.step()
    return model


models = [trained() for _ in range(5)]
for place, points in {"near": X, "far": 10 * torch.randn(300, 2)}.items():
    loader = DataLoader(points, batch_size=128)
    ensemble = predict_credal(models, loader, logits=True)
    dropout = predict_credal(models[0], loader, logits=True, passes=20)
    print(f"epistemic uncertainty {place}, ensemble: {cq.epistemic(ensemble).mean():.3f}")
    print(f"epistemic uncertainty {place}, dropout:  {cq.epistemic(dropout).mean():.3f}")
