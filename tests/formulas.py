"""The papers' formulas, written literally and sharing nothing with the source."""


def normalise(x, over, eps=1e-5):
    mean = x.mean(over, keepdim=True)
    variance = ((x - mean) * (x - mean)).mean(over, keepdim=True)
    return (x - mean) / (variance + eps).sqrt()


def ifn(x, eps=1e-5):
    return normalise(x, (1, 3), eps)


def ln(x, eps=1e-5):
    return normalise(x, (1, 2, 3), eps)


def algorithm_1(x, relaxation=0.5, eps=1e-5):
    return relaxation * ln(x, eps) + (1 - relaxation) * ifn(x, eps)
