"""A fit that is interrupted leaves the model as it was, or else wholly fitted.

test_hostile_input.py checks the same of each fit that refuses its input.
"""

import copy
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import bitgrove
from bitgrove.cluster import Cobweb
from hardening.outcomes import CLEAN, same_state, state_of
from public_calls import CALLS, Data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PACKAGE = str(Path(bitgrove.__file__).parent)
LATER = Data(CLEAN.n_rows, seed=5)
N_INNER_LINES = 20


class Interrupter:
    """Raises KeyboardInterrupt at a line, as Ctrl-C does. Without one, it lists the lines."""

    def __init__(self, model, line=None):
        self.model, self.line = model, line
        self.lines = {}  # For each, whether its function has the model at hand.

    def run(self, method, inputs):
        outer = sys.gettrace()
        sys.settrace(self._enter)
        try:
            getattr(self.model, method)(**inputs)
        finally:
            sys.settrace(outer)

    def _enter(self, frame, *_):
        code = frame.f_code
        if self.line is not None:
            return self._interrupt if code is self.line[0] else None
        # An exception between the lines of a pool's own clean-up would strand its threads.
        if code.co_filename.startswith(PACKAGE) and not code.co_filename.endswith("_threads.py"):
            return partial(self._note, any(each is self.model for each in frame.f_locals.values()))
        return None

    def _note(self, has_model, frame, event, _):
        if event == "line":
            self.lines.setdefault((frame.f_code, frame.f_lineno), has_model)

    def _interrupt(self, frame, event, _):
        if event == "line" and frame.f_lineno == self.line[1]:
            raise KeyboardInterrupt


def interrupt_everywhere(make, method, inputs):
    """At each line that has the model at hand, and at some deeper ones."""
    before, survey = state_of(make()), Interrupter(make())
    survey.run(method, inputs)
    after = state_of(survey.model)
    assert not same_state(before, after)
    own = [line for line, has_model in survey.lines.items() if has_model]
    inner = [line for line, has_model in survey.lines.items() if not has_model]
    n_interrupted = 0
    for line in own + inner[:: len(inner) // N_INNER_LINES + 1]:
        model = make()
        try:
            Interrupter(model, line).run(method, inputs)
        except KeyboardInterrupt:
            n_interrupted += 1
        if same_state(state_of(model), before):
            if method == "fit" and not getattr(model, "warm_start", False):
                continue
            getattr(model, method)(**inputs)  # Nothing unseen may be left of the first try.
        assert same_state(state_of(model), after), line
    assert n_interrupted >= len(own) / 2


def one_of_each_class(method):
    fits = [call for call in CALLS.values() if call.is_fit and "[" not in call.name]
    chosen = {type(fit.target): fit for fit in fits if hasattr(fit.target, method)}
    return [pytest.param(fit, id=fit.name) for fit in chosen.values()]


@pytest.mark.parametrize("fit", one_of_each_class("fit"))
def test_a_refit(fit):
    fitted = fit.prepare(CLEAN, n_jobs=1)()
    interrupt_everywhere(partial(copy.copy, fitted), "fit", fit.arguments(LATER))


@pytest.mark.parametrize("fit", one_of_each_class("warm_start"))
def test_a_warm_start(fit):
    fitted = fit.prepare(CLEAN, n_jobs=1, warm_start=True)()
    if hasattr(fitted, "n_estimators"):
        fitted.n_estimators += 2
    interrupt_everywhere(partial(copy.copy, fitted), "fit", fit.arguments(LATER))


@pytest.mark.parametrize("fit", one_of_each_class("partial_fit"))
@pytest.mark.parametrize("n_earlier", [0, 2])
def test_a_partial_fit(fit, n_earlier):
    def make():
        model = clone(fit.prepare(CLEAN, n_jobs=1).func.__self__)
        for _ in range(n_earlier):
            model.partial_fit(**fit.arguments(CLEAN))
        return model

    interrupt_everywhere(make, "partial_fit", fit.arguments(LATER))


def test_cobweb_finds_its_way_back_from_anywhere_in_a_long_stream(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    steady, troubled = Cobweb(), Cobweb()
    for batch in np.split(Data(1200)["numbers"], 12):
        steady.partial_fit(batch)
        troubled.partial_fit(batch)
        with monkeypatch.context() as patch:
            patch.setattr(Cobweb, "_reader", interrupt)
            with pytest.raises(KeyboardInterrupt):
                troubled.partial_fit(batch + 1)
    assert same_state(state_of(steady), state_of(troubled))
