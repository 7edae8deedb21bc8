import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from regimebench.baselines import CausalTransformer, Lstm, LstmEnsemble, Transformer
from regimebench.baselines.numerics.soap import NetworkSoap
from regimebench.contract import Query, Trajectories

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
NETWORKS = [Lstm, LstmEnsemble, Transformer, CausalTransformer]
NOISE = 0.1
SMALL = {"window": 8, "width": 16, "batch": 32, "steps": 150, "increments": True}


def oscillator(runs, steps, seed):
    """x' = 1.6 x − 0.8 x₋₁ + noise: the best forecast and its error are known exactly."""
    x = np.random.default_rng(seed).normal(0, NOISE, (runs, steps + 50))
    for t in range(2, steps + 50):
        x[:, t] += 1.6 * x[:, t - 1] - 0.8 * x[:, t - 2]
    return Trajectories(x[:, 50:, None], np.empty((runs, steps, 0)))


def fitted(network, **settings):
    model = network(**SMALL | settings)
    model.fit(oscillator(32, 400, 0), oscillator(4, 400, 1), np.random.default_rng(0))
    return model


def forecast(model, steps, sample):
    query = Query(oscillator(200, 20, 2), np.empty((200, steps, 0)), sample)
    return model.forecast(query, np.random.default_rng(3))[..., 0], query.context.values[..., 0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", NETWORKS)
def test_it_learns_the_mean_and_the_noise_of_a_known_process(network, device):
    model = fitted(network, device=device, flip=True, learning_rate=1e-2)
    guess, past = forecast(model, 1, sample=False)
    exact = 1.6 * past[:, -1] - 0.8 * past[:, -2]
    assert np.std(guess[:, 0] - exact) < NOISE / 4
    rollouts, _ = forecast(model, 100, sample=True)
    assert np.std(rollouts[:, 0] - exact) == pytest.approx(NOISE, rel=0.2)
    assert rollouts.std() == pytest.approx(NOISE * np.sqrt(1.8 / 0.2 / (1.8**2 - 1.6**2)), rel=0.2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("network", NETWORKS)
def test_the_generator_alone_decides_the_result(network, device):
    answers = []
    for global_seed in (1, 2):
        torch.manual_seed(global_seed)
        answers.append(forecast(fitted(network, steps=12, device=device), 10, sample=True)[0])
    assert np.array_equal(*answers)


@pytest.mark.gpu
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("optimizer", "steps"), [("adamw", 30), ("soap", 9)])
def test_graphed_training_on_a_gpu_takes_the_same_steps_as_the_cpu(network, optimizer, steps):
    # SOAP's eigenvectors magnify rounding, so it is followed only until it first takes them.
    models = (fitted(network, steps=steps, optimizer=optimizer, device=d) for d in ("cpu", "cuda"))
    cpu, gpu = (forecast(model, 3, False)[0] for model in models)
    assert gpu == pytest.approx(cpu, abs=1e-3)


@pytest.mark.parametrize("network", NETWORKS)
def test_units_do_not_matter_and_a_context_may_be_shorter_than_the_chosen_window(network):
    values = np.concatenate([oscillator(2, 120, seed).values for seed in range(5)], axis=2)
    parameters = np.broadcast_to([[[1.0, 7.0]], [[2.0, 7.0]]], (2, 120, 2))
    answers = []
    for unit in np.ones(5), 2.0 ** np.array([-30, 0, 30, 5, 9]):
        data, model = Trajectories(values * unit, parameters * unit[:2]), network(steps=10)
        model.fit(data, data, np.random.default_rng(0))
        context = Trajectories(data.values[:, :3], data.parameters[:, :3])
        query = Query(context, data.parameters[:, 3:9], sample=False)
        answers.append(model.forecast(query, np.random.default_rng(0)) / unit)
    assert model.steps == 10
    assert {"window", "increments", "width"} <= set(model.chosen)
    assert answers[1] == pytest.approx(answers[0])


def test_a_finely_sampled_series_is_predicted_by_increments_however_a_trial_would_go():
    """Var(x) / Var(Δx) = 1 / (2 − 2 · 1.6 / 1.8) = 4.5. Untrained, values forecast it better."""
    assert fitted(Lstm, steps=1, increments=None, learning_rate=0.0).chosen == {"increments": True}


def test_deterministic_rollouts_ignore_the_request_for_a_sample():
    model = fitted(Lstm, steps=5, deterministic=True)
    assert np.array_equal(forecast(model, 5, True)[0], forecast(model, 5, False)[0])


@pytest.mark.parametrize("primed", [1, 3, 5, 23])
def test_the_cached_rollout_equals_the_training_pass(primed):
    torch.manual_seed(0)
    network, inputs = CausalTransformer(span=5, width=32).network(2, 2), torch.randn(3, 40, 2)
    with torch.no_grad():
        expected, state = network(inputs), network.prime(inputs[:, :primed])
        for t in range(primed, 40):
            output, state = network.advance(inputs[:, t : t + 1], state)
            assert torch.allclose(output[:, 0], expected[:, t], atol=1e-5)


def test_the_decoders_attention_is_torchs_own_on_rotated_queries_and_keys():
    torch.manual_seed(0)
    network = CausalTransformer(span=5, width=16, heads=2, layers=1).network(2, 2)
    inputs, times, (block,) = torch.randn(3, 12, 2), torch.arange(12), network.blocks
    x = network.embed(inputs)
    queries, keys, values = block.project(x).view(3, 12, 3, 2, 8).permute(2, 0, 3, 1, 4)
    angles = times[:, None] * torch.logspace(0, -2, 4)

    def rotated(part):
        a, b, cos, sin = part[..., ::2], part[..., 1::2], angles.cos(), angles.sin()
        return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=3)

    band = torch.ones(12, 12).tril().triu(-4).bool()
    attended = scaled_dot_product_attention(rotated(queries), rotated(keys), values, band)
    x = x + block.mix(attended.transpose(1, 2).flatten(2))
    assert torch.allclose(network(inputs), network.head(x + block.feed(x)), atol=1e-5)


def test_a_transformer_block_is_torchs_own_encoder_layer_with_one_head_and_tanh():
    torch.manual_seed(0)
    block = Transformer(window=6, width=8, features=2).network(1, 2).body[0]
    layer = torch.nn.TransformerEncoderLayer(8, 1, 32, 0.0, torch.tanh, batch_first=True)
    layer.self_attn.in_proj_weight = block.project.weight
    layer.self_attn.out_proj.weight = block.mix.weight
    layer.linear1, _, layer.linear2 = block.feed
    x = 3 * torch.randn(5, 6, 8)
    assert torch.allclose(block(x), layer(x), atol=1e-5)


@pytest.mark.parametrize("network", NETWORKS)
def test_a_row_is_forecast_alike_alone_and_among_repeats(network):
    model, context = fitted(network, steps=3), oscillator(40, 20, 2)

    def guess(rows):
        shown = Trajectories(context.values[rows], context.parameters[rows])
        query = Query(shown, np.empty((len(rows), 4, 0)), sample=False)
        return model.forecast(query, np.random.default_rng(0))

    together = guess([39, *range(40), 3])
    assert together[[0, 40, 4, 41]] == pytest.approx(
        np.concatenate([guess([row]) for row in (39, 39, 3, 3)]), abs=1e-5
    )


def test_an_ensembles_sampled_step_is_the_mean_of_its_saved_members(tmp_path):
    ensemble, member = fitted(LstmEnsemble, steps=3), fitted(Lstm, steps=1)
    ensemble.save(tmp_path)
    steps = []
    for path in tmp_path.glob("member-*/weights.pt"):
        member._networks[0].load_state_dict(torch.load(path))
        steps.append(forecast(member, 1, sample=True)[0])
    assert len(steps) == 3
    assert forecast(ensemble, 1, sample=True)[0] == pytest.approx(np.mean(steps, axis=0), abs=1e-6)


def test_soap_begins_as_adam_in_every_block_of_every_layer():
    """Adam's first step is the learning rate against the gradient's sign."""
    torch.manual_seed(0)
    network = Lstm(width=130, layers=2).network(3, 2)
    soap, before = NetworkSoap(network, 0.0), [w.detach().clone() for w in network.parameters()]
    for weight in network.parameters():
        weight.grad = torch.randn_like(weight).sign()
    soap.step(0.1)
    for weight, old in zip(network.parameters(), before, strict=True):
        assert torch.allclose(weight, old - 0.1 * weight.grad, atol=1e-5)


@pytest.mark.parametrize("optimizer", ["soap", "adamw", "adam"])
def test_a_training_that_diverges_says_so(optimizer):
    with pytest.raises(FloatingPointError, match="lower learning_rate"):
        fitted(Transformer, optimizer=optimizer, learning_rate=1e30)


def test_torch_keeps_its_denormal_numbers_after_a_fit_and_a_forecast():
    forecast(fitted(Lstm, steps=1), 1, sample=False)
    assert (torch.full([2**17], 1e-30) * 1e-10).numpy().all()


def test_the_paper_recipe_has_the_weights_that_its_appendix_implies():
    with torch.device("meta"):
        network = Transformer(**Transformer.recipes["paper"] | {"device": "cpu"}).network(1, 2)
    block = 4 * 500**2 + 2 * 500 * 1536
    head = 500 * 4 + 201 * 4 * 1024 + 1024 * 1408 + 1408 * 2
    assert sum(w.numel() for w in network.parameters() if w.ndim == 2) == 500 + 2 * block + head


def test_a_missing_gpu_is_an_error_and_not_a_fallback():
    with pytest.raises(ValueError, match="CUDA GPUs"):
        Lstm(device=f"cuda:{torch.cuda.device_count()}")
