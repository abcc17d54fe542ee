import numpy as np
import pytest

import kernelkit as kk
from tests.passes.test_pipelining import matmul

sass = pytest.importorskip("benchmarks.sass", reason="needs NVIDIA's compiler")

LISTING = """
.text.kernel:
        /*0000*/                   MOV R0, RZ ;
.L_x_0:
        /*0010*/                   LDS.128 R4, [R0] ;
.L_x_1:
        /*0020*/                   FFMA R1, R4, R5, R1 ;
        /*0030*/                   FFMA R1, R6, R7, R1 ;
        /*0040*/               @P0 BRA `(.L_x_1) ;
        /*0050*/               @P1 BRA `(.L_x_0) ;
        /*0060*/                   EXIT ;
        /*0070*/                   FFMA R1, R6, R7, R1 ;
        /*0080*/                   BRA `(.L_x_0) ;
"""


def test_the_hot_loop_is_the_innermost_and_a_detour_is_no_loop():
    loop = sass.hot_loop(LISTING, "FFMA")
    assert loop.opcodes == ("FFMA", "FFMA", "BRA")
    assert loop.is_nested


def test_the_default_matmul_meets_its_goal():
    lowering = kk.kernel(matmul).lower(*(np.empty((1024, 1024), np.float32) for _ in range(3)))
    loop = sass.hot_loop(lowering.sass(), "FFMA")
    baseline = sass.hot_loop(sass.baselines("sm_90")["register_tiled"], "FFMA")
    [resources] = lowering.resources().values()
    assert loop.per_unit <= 1.1 * baseline.per_unit
    assert not loop.is_nested
    assert loop.count("LDS.128") == 32
    assert loop.count("LDGSTS")
    assert resources.spill_bytes == 0
