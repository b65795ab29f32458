import io
import shutil
import subprocess

import numpy as np
import pytest

from srfgp.agents.export import export_cpp
from srfgp.agents.models import SRFGP, ExactGP

STRICT = [
    "-std=c++17",
    "-O1",
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wshadow",
    "-Wconversion",
    "-Werror",
    "-fno-exceptions",
]


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.parametrize(
    "options",
    [
        {"n_features": 64, "adapt": True, "linear": True},
        {"n_features": 64, "adapt": True, "length_scale": 2, "signal_std": 2, "noise_std": 0.2},
        {
            "n_features": 50,
            "length_scale": 1.5,
            "signal_std": 2,
            "noise_std": [0.1, 0.3],
            "update_scale": 0.5,
        },
        {"n_features": 0, "linear": True},
    ],
)
def test_cpp_matches_python_through_drift_a_change_and_a_wild_sample(tmp_path, options):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1.5, 1.5, (1200, 3))
    Y = np.column_stack([2 * np.sin(X[:, 0]) + X[:, 1], X[:, 0] * X[:, 2]]) + rng.normal(
        0, [0.03, 0.2], (1200, 2)
    )
    Y *= np.interp(np.arange(1200), [200, 700, 800, 801], [1, 0.7, 0.7, -0.5])[:, None]
    Y[400] = 40
    model = SRFGP(3, 2, **options)
    X[450], X[460] = 3.0, 1e3
    model.stream(X[:200], Y[:200])
    model.freeze_hyperparameters()
    if model.basis.layer.size:  # whichever features won, put a layer to use
        model.basis.layer[:], model.basis.width[0] = rng.normal(size=model.basis.layer.shape), 32
        model.basis.frequencies[3:] = rng.normal(0, 1e-3, model.basis.frequencies[3:].shape)
    export_cpp(model, tmp_path)
    subprocess.run(["c++", *STRICT, "-o", "example", "example.cpp"], cwd=tmp_path, check=True)
    text = "\n".join(" ".join(map(repr, row)) for row in np.hstack([X, Y])[200:].tolist())
    text = "0 0 0 nan 0\n" + text  # which it must refuse
    result = subprocess.run([tmp_path / "example"], input=text, text=True, capture_output=True, check=True)
    expected = []
    for x, y in zip(X[200:], Y[200:], strict=True):
        expected.append(np.concatenate([*model.predict(x), model.linearize(x)[1]], axis=None))
        model.update(x, y)
    np.testing.assert_allclose(np.loadtxt(io.StringIO(result.stdout))[1:], expected, atol=1e-9, rtol=1e-10)
    assert "not learned" in result.stderr and bool(model.changes) == model.adapt
    if shutil.which("nm"):
        symbols = subprocess.run(["nm", "-uC", tmp_path / "example"], text=True, capture_output=True).stdout
        assert "alloc" not in symbols and "operator new" not in symbols


def test_users_files_are_kept_and_bad_requests_refused(tmp_path):
    model = SRFGP(1, 1, 2)
    (tmp_path / "CMakeLists.txt").write_text("mine")
    (tmp_path / "srfgp_mine.hpp").write_text("mine")
    assert [path.name for path in export_cpp(model, tmp_path)] == ["srfgp_model.hpp", "example.cpp"]
    for arguments, cause in [
        ((model, tmp_path, "mine"), "left alone"),
        ((model, tmp_path, "a{}"), "letters"),
        ((ExactGP(1, 1), tmp_path), "only an SRFGP"),
    ]:
        with pytest.raises(ValueError, match=cause):
            export_cpp(*arguments)
    assert (tmp_path / "CMakeLists.txt").read_text() == (tmp_path / "srfgp_mine.hpp").read_text() == "mine"
