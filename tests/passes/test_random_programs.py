"""After every pass, a random program still does what Python does, errors included."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from tests import programs
from tests.support import assert_same_result, define, steps_of, translation_of


@settings(max_examples=150)
@given(programs.SOURCES, programs.arguments(), st.sampled_from([(2, 2), (3,)]))
def test_every_pass_keeps_the_meaning(source, args, block):
    function = define(source)
    steps = steps_of(function, *args, block=block)
    final = steps["place-transfers"].after
    assert all(value_at(each.condition, final.sizes) for each in final.assumptions)
    try:
        function(*copy.deepcopy(args))
    except IndexError:
        with pytest.raises(IndexError):
            interpret(final, translation_of(function, *copy.deepcopy(args)).values)
    else:
        for step in steps.values():
            assert_same_result(step.after, function, *args)
