"""Programs in the styles of scientific NumPy, each with a maker of its arguments."""

import numpy as np

PROGRAMS = []


def program(arguments):
    def register(function):
        PROGRAMS.append((function, arguments))
        return function

    return register


def positive_definite(rng, n):
    m = rng.standard_normal((n, n))
    return m @ m.T + n * np.eye(n)


@program(lambda r: (r.random((7, 9)), 3))
def wave(u, steps, courant=0.2):
    before = u.copy()
    for _ in range(steps):
        laplacian = np.zeros_like(u)
        laplacian[1:-1, 1:-1] = (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        before, u = u, 2 * u - before + courant * laplacian
        u[0, :] = u[-1, :] = 0
        u[:, [0, -1]] = 0
    return u


def periodic_laplacian(z):
    return np.roll(z, 1, 0) + np.roll(z, -1, 0) + np.roll(z, 1, 1) + np.roll(z, -1, 1) - 4 * z


@program(lambda r: (r.random((6, 5), np.float32), r.random((6, 5), np.float32)))
def gray_scott(u, v):
    for _ in range(2):
        reaction = u * v**2
        u += 0.16 * periodic_laplacian(u) - reaction + 0.035 * (1 - u)
        v += 0.08 * periodic_laplacian(v) + reaction - 0.1 * v


@program(lambda r: (21, 0.01))
def burgers(n, dt):
    x = np.linspace(0, 2 * np.pi, n)
    dx = x[1] - x[0]
    u = 1 + np.sin(x)

    def slope(u):
        flux = 0.5 * u**2
        return -np.concatenate(([0.0], np.diff(flux))) / dx

    t = 0.0
    while t < 2.5 * dt:
        u = u + dt * slope(u + dt / 2 * slope(u))
        t += dt
    return u


@program(lambda r: (r.standard_normal((6, 6)),))
def pivoted_lu(a):
    n = len(a)
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            a[[k, p]] = a[[p, k]]
            order[[k, p]] = order[[p, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return order, np.tril(a, -1) + np.eye(n), np.triu(a)


@program(lambda r: (positive_definite(r, 6),))
def cholesky(a):
    low = np.zeros_like(a)
    for j in range(a.shape[0]):
        low[j, j] = np.sqrt(a[j, j] - low[j, :j] @ low[j, :j])
        low[j + 1 :, j] = (a[j + 1 :, j] - low[j + 1 :, :j] @ low[j, :j]) / low[j, j]
    return low


@program(lambda r: (r.standard_normal((7, 4)),))
def householder(a):
    m, n = a.shape
    q, r = np.eye(m), a.copy()
    for k in range(n):
        v = r[k:, k].copy()
        v[0] += np.copysign(np.linalg.norm(v), v[0])
        v /= np.linalg.norm(v)
        r[k:, k:] -= 2 * np.outer(v, v @ r[k:, k:])
        q[:, k:] -= 2 * (q[:, k:] @ v)[:, None] * v
    return q, r


@program(lambda r: (positive_definite(r, 7), r.random(7)))
def conjugate_gradients(a, b):
    x = np.zeros_like(b)
    r = b - a @ x
    p = r
    old = r @ r
    for _ in range(len(b)):
        ap = a.dot(p)
        alpha = old / np.dot(p, ap)
        x += alpha * p
        r = r - alpha * ap
        new = r @ r
        if np.sqrt(new) < 1e-3:
            break
        p = r + new / old * p
        old = new
    return x


@program(lambda r: (r.random((6, 3)), r.random((6, 3)), r.random(6)))
def n_body(position, velocity, mass):
    for _ in range(2):
        apart = position[None, :, :] - position[:, None, :]
        cubes = np.linalg.norm(apart, axis=-1) ** 3
        np.fill_diagonal(cubes, np.inf)
        velocity += 0.01 * np.einsum("ijk,ij,j->ik", apart, 1 / cubes, mass)
        position += 0.01 * velocity
    return 0.5 * np.sum(mass * np.sum(velocity**2, axis=1))


@program(lambda r: (r.random((8, 5)), r.integers(0, 3, 8), r.random((5, 4)), r.random((4, 3))))
def training_step(x, labels, w1, w2):
    hidden = np.maximum(0, x @ w1)
    scores = hidden @ w2
    p = np.exp(scores - scores.max(1, keepdims=True))
    p /= p.sum(1, keepdims=True)
    loss = -np.log(p[range(len(x)), labels]).mean()
    p[np.arange(len(x)), labels] -= 1
    back = p @ w2.T
    back[hidden <= 0] = 0
    w2 -= 0.1 * hidden.T @ p
    w1 -= 0.1 * x.T @ back
    return loss


def layer_norm(x, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


@program(lambda r: (r.random((5, 4), np.float32), r.random((4, 12), np.float32), 2))
def attention(x, weights, heads):
    length, width = x.shape
    q, k, v = np.split(layer_norm(x) @ weights, 3, axis=-1)
    q = q.reshape(length, heads, -1).transpose(1, 0, 2)
    k = k.reshape(length, heads, -1).transpose(1, 2, 0)
    v = v.reshape(length, heads, -1).swapaxes(0, 1)
    scores = np.where(np.tril(np.ones((length, length), bool)), q @ k / width**0.5, -np.inf)
    scores = np.exp(scores - np.max(scores, axis=-1)[..., np.newaxis])
    mixed = scores / scores.sum(axis=-1)[..., None] @ v
    return x + mixed.transpose(1, 0, 2).reshape(length, width)


@program(lambda r: (r.random((12, 2)), 3))
def k_means(points, k):
    centres = points[:k].copy()
    for _ in range(2):
        labels = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        for j in range(k):
            if np.any(labels == j):
                centres[j] = points[labels == j].mean(axis=0)
    return centres, np.bincount(labels, minlength=k)


@program(lambda r: (6, 5))
def mandelbrot(width, height):
    re, im = np.meshgrid(np.linspace(-2, 1, width), np.linspace(-1, 1, height))
    c = re + 1j * im
    z, counts = np.zeros_like(c), np.zeros(c.shape, int)
    for step in range(3):
        inside = np.abs(z) <= 2
        z[inside] = z[inside] ** 2 + c[inside]
        counts[inside] = step
    return counts


@program(lambda r: (r.random((6, 7)), r.random((3, 3))))
def convolve(image, weights):
    padded = np.pad(image, 1)
    out = np.empty_like(image)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            out[i, j] = np.sum(padded[i : i + 3, j : j + 3] * weights)
    return out


@program(lambda r: (r.random((6, 6)),))
def page_rank(links):
    links = links / links.sum(axis=0)
    rank, last = np.full(len(links), 1 / len(links)), np.zeros(len(links))
    while np.abs(rank - last).max() > 1e-3:
        last = rank
        rank = 0.85 * links @ rank + 0.15 / rank.size
    return rank, max(rank), sum(rank)


@program(lambda r: (r.random((6, 7)) < 0.4,))
def life(board):
    for _ in range(2):
        count = 0
        for down in (-1, 0, 1):
            for across in (-1, 0, 1):
                count = count + np.roll(board, (down, across), (0, 1))
        board = (count == 3) | (board & (count == 4))
    return board
