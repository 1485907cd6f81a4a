import pytest
import torch
from torch.nn.functional import cosine_similarity

from pyrfn.model.layers.margin import MarginSoftmax


@pytest.mark.parametrize("angular", [False, True])
def test_the_loss_equals_its_formula(angular):
    loss = MarginSoftmax(16, 5, scale=30, margin=0.3, angular=angular).double()
    embeddings, labels = torch.randn(7, 16).double(), torch.randint(5, (7,))
    terms = []
    for embedding, label in zip(embeddings, labels, strict=True):
        cosines = cosine_similarity(embedding[None], loss.centres)
        own = (cosines[label].acos() + 0.3).cos() if angular else cosines[label] - 0.3
        others = sum((30 * c).exp() for n, c in enumerate(cosines) if n != label)
        terms.append(-((30 * own).exp() / ((30 * own).exp() + others)).log())
    torch.testing.assert_close(loss(embeddings, labels), torch.stack(terms).mean())


def test_the_angular_loss_rises_all_the_way_round_with_finite_gradients():
    loss = MarginSoftmax(3, 2, scale=30, margin=0.3, angular=True).double()
    loss.centres.data = torch.tensor([[1.0, 0, 0], [0, 0, 1]]).double()
    values = []
    for angle in torch.linspace(0, torch.pi, 60).double():
        embedding = torch.tensor([[angle.cos(), angle.sin(), 0]], requires_grad=True)
        values.append(loss(embedding, torch.tensor([0])))
        assert torch.autograd.grad(values[-1], embedding)[0].isfinite().all()
    assert (torch.stack(values).diff() > 0).all()
