from dataclasses import replace

import pytest

from kernelkit.arch import Arch, Axis, Level, Space

HOPPER = Arch.named("sm_90")


def test_the_defaults_are_those_of_sm_90():
    assert Arch("sm_90", (9, 0)) == HOPPER


@pytest.mark.parametrize(
    ("name", "card"),
    [("sm_75", "T4"), ("basic", "T4"), ("sm_80", "A100"), ("sm_87", "A10"), ("sm_121", "RTX")],
)
def test_an_architecture_takes_the_figures_of_the_nearest_card_before_it(name, card):
    assert Arch.named(name).card.split()[0] == card


def test_asynchronous_copies_begin_with_sm_80():
    assert Arch.named("sm_80").async_copy_sizes == (16, 8, 4)
    assert Arch.named("sm_75").copy_fault(16, is_async=True) == "sm_75 has no asynchronous copies"
    assert Arch.named("sm_75").copy_fault(16, is_async=False) is None
    assert Arch.named("basic").copy_sizes == ()
    assert "4, 8, 16 bytes, not 2" in HOPPER.copy_fault(2, is_async=True)


def test_threads_along_x_that_share_a_warp_are_at_its_level():
    assert HOPPER.classify(Level.BLOCK, Axis.X, 16) == (Level.WARP, Axis.X, 16)
    assert HOPPER.classify(Level.BLOCK, Axis.Y, 16).level is Level.BLOCK
    assert HOPPER.classify(Level.BLOCK, Axis.X, 24).level is Level.BLOCK
    assert HOPPER.classify(Level.GRID, Axis.X, 16).level is Level.GRID
    assert HOPPER.classify(Level.BLOCK, Axis.X, 64).level is Level.BLOCK
    assert replace(HOPPER, warp_size=64).classify(Level.BLOCK, Axis.X, 64).level is Level.WARP


def test_each_level_has_its_memory():
    spaces = [HOPPER.memory_of(level) for level in (Level.GRID, Level.BLOCK, Level.WARP)]
    assert spaces == [Space.GLOBAL, Space.SHARED, Space.LOCAL]
    assert Arch.named("basic").memory_of(Level.WARP) is Space.SHARED  # it has no shuffles


def test_staging_takes_several_threads_in_a_block():
    blocks = HOPPER.classify(Level.GRID, Axis.X, None)
    assert HOPPER.can_stage([blocks, HOPPER.classify(Level.BLOCK, Axis.X, 8)])
    assert not HOPPER.can_stage([blocks, HOPPER.classify(Level.BLOCK, Axis.X, 1)])
