"""Decalibration against its definition, written out with SciPy's root finder."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import credaluq as cq
from credaluq.learn import Decalibration


def defined_shift(logits, labels, k, sign, level):
    log_p = special.log_softmax(logits, axis=1)
    log_rest = special.logsumexp(np.delete(log_p, k, 1), axis=1)

    def excess(size):
        moved = np.logaddexp(log_rest, log_p[:, k] + sign * size)
        return sign * size * np.mean(labels == k) - moved.mean() - level

    return optimize.brentq(excess, 0, 1e7, xtol=1e-14, maxiter=500)


@pytest.fixture
def labelled(model):
    noise = np.random.default_rng(1).gumbel(size=model[1].shape)
    return model[1], (model[1] + noise).argmax(axis=1)


@given(
    count=st.sampled_from([6, 50, 3000]),
    n_classes=st.integers(2, 6),
    confidence=st.sampled_from([0.1, 2.0, 40.0]),
    alpha=st.sampled_from([1e-9, 0.6, 0.95, 0.999]),
    per_sample=st.booleans(),
    rare=st.booleans(),
)
def test_shifts_are_the_roots(count, n_classes, confidence, alpha, per_sample, rare):
    rng = np.random.default_rng(count + n_classes)
    logits = confidence * rng.normal(size=(count, n_classes))
    labels = np.zeros(count, int) if rare else logits.argmax(axis=1)
    labels[:n_classes] = range(n_classes)
    fitted = Decalibration(alpha, per_sample=per_sample).fit(logits, labels)
    level = np.log(alpha) / (1 if per_sample else count)
    for sign, ours in ((-1, fitted.down_), (1, fitted.up_)):
        expected = [defined_shift(logits, labels, k, sign, level) for k in range(n_classes)]
        np.testing.assert_allclose(ours, expected, rtol=1e-7, atol=1e-11)


def test_the_extreme_members_have_the_relative_likelihood_alpha(labelled):
    logits, labels = labelled
    members = Decalibration(0.8).fit(logits, labels).predict_credal(logits).probabilities()
    ratios = members / special.softmax(logits, axis=1)[:, None]
    np.testing.assert_allclose(np.exp(np.log(ratios[np.arange(600), :, labels]).mean(axis=0)), 0.8)


def test_alpha_one_moves_only_towards_the_labels():
    # With seven labels in ten, the likelihood first rises, and then falls to where it began.
    fitted = Decalibration(1).fit(np.zeros(10), np.arange(10) < 7)
    root = optimize.brentq(lambda c: 0.7 * c - np.log((1 + np.exp(c)) / 2), 0.1, 9)
    np.testing.assert_allclose([fitted.down_, fitted.up_], [[root, 0], [0, root]])


def test_a_class_without_labels_may_fall_to_zero(labelled):
    logits, labels = labelled[0], labelled[1].clip(max=2)
    with pytest.warns(cq.CredalWarning, match=r"down makes the classes \[3\] .* none of the"):
        fitted = Decalibration().fit(logits, labels)
    assert fitted.up_[3] == pytest.approx(defined_shift(logits, labels, 3, 1, np.log(0.95)))
    sets = fitted.predict_credal(logits)
    assert sets.bounds().lower[:, 3].max() < 1e-300
    assert all(np.isfinite(scores).all() for scores in cq.score(sets).values())


def test_a_class_with_every_label_may_rise_to_one(labelled):
    with pytest.warns(cq.CredalWarning) as caught:
        fitted = Decalibration().fit(labelled[0], np.ones(600, int))
    down, up = (str(warning.message) for warning in caught)
    assert "down makes the classes [0, 2, 3]" in down and "up makes the classes [1]" in up
    np.testing.assert_allclose(fitted.predict_credal(labelled[0]).bounds().upper[:, 1], 1)


def test_a_class_that_the_model_rules_out(labelled):
    logits, labels = np.column_stack([labelled[0], np.full(600, -np.inf)]), labelled[1]
    with pytest.warns(cq.CredalWarning, match=r"\[4\]"):
        fitted = Decalibration().fit(logits, labels)
    np.testing.assert_allclose(fitted.up_[:4], Decalibration().fit(*labelled).up_)
    assert not fitted.predict_credal(logits).bounds().upper[:, 4].any()
    labels[9] = 4
    with pytest.raises(ValueError, match="label of instance 9 probability 0"):
        Decalibration().fit(logits, labels)


def test_masked_tokens_are_not_read(labelled):
    logits, labels = labelled[0].reshape(60, 10, 4), labelled[1].reshape(60, 10)
    labels[:, 7:], logits[:, 7:] = -100, np.nan
    fitted = Decalibration().fit(logits, labels, where=labels >= 0)
    np.testing.assert_allclose(fitted.up_, Decalibration().fit(logits[:, :7], labels[:, :7]).up_)


@pytest.mark.parametrize("names", [list("dcab"), [2, 0, 3, 1], [1, 2, 3, 4]])
def test_a_frame_names_the_classes(labelled, names):
    logits = pytest.importorskip("pandas").DataFrame(labelled[0], columns=names)
    fitted = Decalibration().fit(logits, np.array(names)[labelled[1]])
    sets = fitted.predict_credal(logits[names[::-1]])
    plain = Decalibration().fit(*labelled).predict_credal(labelled[0])
    assert sets.classes.tolist() == names
    np.testing.assert_allclose(sets.probabilities(), plain.probabilities())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda z, y: Decalibration(0), "above 0"),
        (lambda z, y: Decalibration().predict_credal(z), "not fitted"),
        (lambda z, y: Decalibration().fit(z, y[1:]), r"labels has shape \(599,\)"),
        (lambda z, y: Decalibration().fit(z, np.eye(4)[y]), "one-hot"),
        (lambda z, y: Decalibration().fit(z, y + 1), "from 0 to 3"),
        (lambda z, y: Decalibration().fit(z[:0], y[:0]), "no instances"),
        (lambda z, y: Decalibration().fit(z, y).predict_credal(z[:, :3]), "3 columns, but had 4"),
    ],
)
def test_mistakes(labelled, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(*labelled)


def test_an_index_names_the_instances_and_aligns_a_mask(labelled):
    pandas, ids = pytest.importorskip("pandas"), [f"row {n}" for n in range(600)]
    logits, mask = pandas.DataFrame(labelled[0], ids), np.arange(600) < 400
    turned = pandas.Series(mask, ids)[::-1]
    fitted = Decalibration().fit(logits, labelled[1], where=turned)
    np.testing.assert_allclose(fitted.up_, Decalibration().fit(*labelled, where=mask).up_)
    sets = fitted.predict_credal(logits, where=turned)
    assert sets.ids.tolist() == ids
    np.testing.assert_array_equal(np.isfinite(cq.epistemic(sets)), mask)
    with pytest.raises(ValueError, match="same index in different orders"):
        fitted.fit(logits, pandas.Series(labelled[1], ids)[::-1])


def test_text_labels_need_named_logits(labelled):
    with pytest.raises(TypeError, match="a named column for each class"):
        Decalibration().fit(labelled[0], np.array(list("abcd"))[labelled[1]])


def test_pickling_and_saving(labelled, tmp_path):
    fitted = Decalibration(0.5, per_sample=False).fit(*labelled)
    fitted.save(tmp_path / "shifts.json")
    for copy in (pickle.loads(pickle.dumps(fitted)), cq.load(tmp_path / "shifts.json")):
        assert repr(copy) == "Decalibration(alpha=0.5, per_sample=False)"
        np.testing.assert_array_equal([copy.down_, copy.up_], [fitted.down_, fitted.up_])
