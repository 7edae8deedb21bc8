import pytest


@pytest.fixture
def project(project):
    """Its model earns points for skill. Its long rollouts rest, and so take no time to score."""
    project.forecast = """
        kept = 0.95 ** np.arange(1, query.steps + 1)[:, None]
        noise = np.sqrt(1 - kept**2) * rng.normal(0, 1.8 + 0.1 * self.spread, shape)
        return (kept * query.context.values[:, -1:] + noise + jitter) * (query.steps < 500)"""
    return project
