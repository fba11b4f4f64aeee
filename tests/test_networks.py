import numpy as np
import pytest

import atrlib
from atrlib import figures

torch = pytest.importorskip("torch", reason="needs the torch extra")
nn = torch.nn


def build(classes):
    return nn.Sequential(
        nn.LazyConv2d(8, 5, 2),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3),
        nn.Flatten(),
        nn.LazyLinear(classes),
    )


def test_a_module_goes_to_a_table_a_paired_test_and_the_audit(bench, toy):
    methods = {"net": atrlib.method("network", module=build), "ours": "fractal-ssm"}
    run = atrlib.record("demo", methods, *toy)
    assert figures.scores(run).accuracy.min() > 90
    assert figures.comparisons([run], [("net", "ours")]).p.item() == 1
    table = (
        atrlib.audit(methods, toy[0], parts=["robustness"]).table().set_index(["method", "test"])
    )
    assert table.accuracy["net", "clutter-only"] < 60 < table.accuracy["net", "clean"]


def test_training_is_seeded_and_leaves_torch_and_the_module_as_they_were(toy):
    module = nn.Sequential(nn.Flatten(), nn.Dropout(), nn.Linear(64 * 64, 3))
    torch.set_num_threads(3)
    weights, state = module[2].weight.clone(), torch.get_rng_state()
    first, again, other = (
        atrlib.method("network", module=module, epochs=2, random_state=seed)
        .fit(toy[0], toy[0].label)
        .decision_function(toy[1])
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.get_num_threads() == 3 and torch.equal(torch.get_rng_state(), state)
    assert torch.equal(module[2].weight, weights) and not torch.backends.cudnn.deterministic


def test_a_module_reads_every_band_and_is_given_again_on_loading(toy, rng, tmp_path):
    train, test = (np.stack([rng.rayleigh(12, c.shape), c], axis=1) for c in toy)
    model = atrlib.method("network", module=build).fit(train, toy[0].label)
    assert model.score(test, toy[1].label) > 0.9
    atrlib.save_model(model, file := tmp_path / "net.npz")
    loaded = atrlib.load_model(file, module=build)
    np.testing.assert_array_equal(loaded.decision_function(test), model.decision_function(test))
    with pytest.raises(ValueError, match="pass `module`"):
        atrlib.load_model(file)
    with pytest.raises(ValueError, match="fitted on 2 bands"):
        model.predict(toy[1])


def test_a_module_with_the_wrong_number_of_outputs_is_refused(toy):
    with pytest.raises(ValueError, match=r"\(5,\) scores for 3 classes"):
        atrlib.method("network", module=build(5)).fit(toy[0], toy[0].label)


def test_a_trained_module_goes_in_frozen_with_its_own_classes(toy):
    pixels = torch.tensor(toy[0].values).reshape(3, 12, -1).mean(dim=1)
    module = nn.Sequential(nn.Flatten(), nn.Linear(64 * 64, 3, bias=False))
    module[1].weight.data = (pixels / pixels.norm(dim=1, keepdim=True)).flip(0)
    result = atrlib.evaluate(atrlib.frozen(module, ["gamma", "beta", "alpha"]), *toy)
    expected = module(torch.tensor(toy[1].values)).flip(1).detach()
    np.testing.assert_allclose(result.score[0, 0, 0], expected, rtol=1e-4)
    assert module.training


def test_resnet18_starts_from_the_published_weights():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    from atrlib.classifiers.architectures import RESNET_WEIGHTS, resnet18

    published = load_file(hf_hub_download(RESNET_WEIGHTS, "model.safetensors"))
    ours = resnet18(4, 2, pretrained=True).state_dict()
    assert ours.keys() == published.keys() and ours["fc.weight"].shape == (4, 512)
    assert torch.equal(ours["layer4.1.conv2.weight"], published["layer4.1.conv2.weight"])
    assert torch.allclose(ours["conv1.weight"].sum(1), published["conv1.weight"].sum(1), atol=1e-6)
