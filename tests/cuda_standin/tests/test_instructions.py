"""Single instructions at their edges, with the results that the PTX ISA gives them."""

import subprocess

import numpy as np
import pytest
from standin_driver import INVALID_PTX, SUCCESS

# Each leaves its result in h (16 bits), r (32) or d (64). s, t and u are scratch registers.
CASES = [
    ("add.sat.s32 r, 0x7FFFFFFF, 5", 0x7FFFFFFF),
    ("mul.hi.s32 r, -2, 0x7FFFFFFF", -1),
    ("mul.hi.u64 d, -1, 16", 15),
    ("mul.wide.s16 r, -3, 1000", -3000),
    ("mul.lo.u16 h, 0xFFFF, 0xFFFF", 1),
    ("mad.wide.u32 d, 0xFFFFFFFF, 2, 3", 0x200000001),
    ("mul24.lo.s32 r, 0xFFFFFF, 3", -3),
    ("div.s32 r, 0x80000000, -1", 0x80000000),
    ("rem.s32 r, -7, 3", -1),
    ("add.cc.u32 s, -1, 1; addc.u32 r, 5, 0", 6),
    ("sub.cc.u32 s, 0, 1; subc.u32 r, 5, 0", 4),
    ("mad.lo.cc.u32 s, -1, -1, -1; madc.hi.u32 r, -1, -1, 0", -1),
    ("shl.b32 r, 1, 32", 0),
    ("shr.s32 r, -8, 40", -1),
    ("shr.u16 h, 0x8000, 15", 1),
    ("shf.l.wrap.b32 r, 0x80000000, 1, 33", 3),
    ("shf.r.clamp.b32 r, 1, 2, 33", 2),
    ("bfe.s32 r, 0xF00, 8, 4", -1),
    ("bfe.u32 r, 0xF0000000, 28, 8", 15),
    ("bfe.s32 r, 0x80000000, 40, 3", -1),
    ("bfi.b32 r, 0xAB, 0x11111111, 8, 4", 0x11111B11),
    ("prmt.b32 r, 0x33221100, 0x77665584, 0xC407", 0xFF840077),
    ("lop3.b32 r, 0xF0, 0xCC, 0xAA, 0x6A", 0x6A),
    ("clz.b32 r, 0", 32),
    ("clz.b64 r, 1", 63),
    ("popc.b64 r, -1", 64),
    ("brev.b32 r, 6", 0x60000000),
    ("bfind.s32 r, -4", 1),
    ("bfind.shiftamt.u32 r, 0", -1),
    ("dp4a.s32.u32 r, 0xFF02, 0xFF03, 1", -248),
    ("mov.b64 d, {0x1, 0x2}", 0x200000001),
    ("mov.b64 u, 0x500000007; mov.b64 {_, r}, u", 5),
    ("mov.b32 s, 0x1F0; cvt.s32.s8 r, s", -16),
    ("cvt.sat.u8.s32 r, -5", 0),
    ("cvt.s64.s32 d, -5", -5),
    ("setp.lo.u32 p|q, -1, 1; selp.b32 r, 1, 2, q", 1),
    (
        "setp.ne.f32 p, 0f7FC00000, 1.0; setp.ltu.and.f32 q, 0f7FC00000, 1.0, !p;"
        "selp.b32 r, 1, 2, q",
        1,
    ),
    ("set.gt.f32.s32 r, 2, 1", 0x3F800000),
    ("mov.b32 s, 0x7FFF3C00; set.nan.f16x2.f16x2 r, s, s", 0x3C000000),
    ("mov.b32 s, 0x7FFF3C00; set.eq.u32.f16x2 r, s, s", 0xFFFF),
    ("testp.subnormal.f32 p, 0f00000001; selp.b32 r, 1, 2, p", 1),
    ("add.rp.f32 r, 1.0, 0f00000001", 0x3F800001),
    ("add.rp.ftz.f32 r, 1.0, 0f00000001", 0x3F800000),
    ("fma.rm.f32 r, 0f80000001, 1.0, 1.0", 0x3F7FFFFF),
    ("div.rz.f32 r, 1.0, 3.0", 0x3EAAAAAA),
    ("div.rn.f32 r, 1.0, 3.0", 0x3EAAAAAB),
    ("div.approx.f32 r, 0f7F000000, 0f7F000000", 0),
    ("sqrt.rm.f64 d, 2.0", 0x3FF6A09E667F3BCC),
    ("mul.ftz.f32 r, 0f80800000, 0.5", 0x80000000),
    ("add.sat.f32 r, 0f7FC00000, 1.0", 0),
    ("min.f32 r, 0f00000000, 0f80000000", 0x80000000),
    ("max.f32 r, 0f7FC00000, 1.0", 0x3F800000),
    ("max.NaN.f32 r, 0f7FC00000, 1.0", 0x7FFFFFFF),
    ("copysign.f32 r, -1.0, 2.0", 0xC0000000),
    ("cvt.rni.s32.f32 r, 2.5", 2),
    ("cvt.rzi.s32.f32 r, 0f7F800000", 0x7FFFFFFF),
    ("cvt.rmi.u32.f32 r, -0.5", 0),
    ("cvt.rzi.s32.f32 r, 0f7FC00000", 0),
    ("cvt.rzi.s64.f32 d, 0f7FC00000", 1 << 63),
    ("cvt.rzi.u64.f64 d, 0d43EFFFFFFFFFFFFF", 0xFFFFFFFFFFFFF800),
    ("cvt.rpi.f32.f32 r, -0.5", 0x80000000),
    ("cvt.rz.f32.u32 r, 0xFFFFFFFF", 0x4F7FFFFF),
    ("cvt.rz.f32.u64 r, -1", 0x5F7FFFFF),
    ("cvt.rm.f32.f64 r, 0.1", 0x3DCCCCCC),
    ("cvt.rz.f16.f32 h, 100000.0", 0x7BFF),
    ("cvt.rp.f16.f32 h, 0f00000001", 1),
    ("cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3C01),
    ("cvt.rn.f16.s32 h, -2", 0xC000),
    ("cvt.rn.f16x2.f32 r, 1.0, 2.0", 0x3C004000),
    ("cvt.rn.relu.bf16x2.f32 r, 1.0, -2.0", 0x3F800000),
    ("cvt.rna.tf32.f32 r, 0f3F801000", 0x3F802000),
    ("cvt.rn.tf32.f32 r, 0f3F801000", 0x3F800000),
    ("cvt.rn.tf32.f32 r, 0f3F803000", 0x3F804000),
    ("mov.b32 s, 0x40003C00; fma.rn.f16x2 r, s, s, s", 0x46004000),
    ("mov.b32 s, 0x40003F80; fma.rn.bf16x2 r, s, s, s", 0x40C04000),
    ("st.global.u32 [out], 7; atom.global.inc.u32 s, [out], 7; ld.global.u32 r, [out]", 0),
    ("st.global.u32 [out], 7; atom.global.cas.b32 s, [out], 7, 9; ld.global.u32 r, [out]", 9),
    ("st.global.u8 [out], 0xFE; ld.global.s8 r, [out]", -2),
    ("redux.sync.min.s32 r, -4, 1", -4),
    (
        "mov.b32 s, 1; table: .branchtargets zero, one; brx.idx s, table;"
        "zero: mov.b32 r, 10; bra end; one: mov.b32 r, 11; end: mov.b32 t, 0",
        11,
    ),
]


def module(body, target=90):
    return f"""
        .version 8.0
        .target sm_{target}
        .address_size 64
        .visible .entry cases(.param .u64 results) {{
            .reg .pred p, q;
            .reg .b16 h;
            .reg .b32 r, s, t;
            .reg .b64 d, u, out;
            ld.param.u64 out, [results];
            {body}
            ret;
        }}
    """.encode()


def test_results(gpu, tmp_path):
    body = "".join(
        f"mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; {{ {code}; }} st.global.b16 [out], h;"
        "st.global.b32 [out+4], r; st.global.b64 [out+8], d; add.u64 out, out, 16;\n"
        for code, _ in CASES
    )
    # The cases are themselves valid PTX.
    (tmp_path / "cases.ptx").write_bytes(module(body))
    subprocess.run(["ptxas", "-arch=sm_90", "cases.ptx"], cwd=tmp_path, check=True)
    results = np.zeros(len(CASES), np.dtype("u2,u4,u8", align=True))
    assert gpu.run(module(body), "cases", [results]) == SUCCESS
    for (code, expected), (h, r, d) in zip(CASES, results.tolist(), strict=True):
        assert hex(h | r | d) == hex(expected % 2 ** (64 if " d," in code else 32)), code


@pytest.mark.parametrize(
    ("code", "target", "reason"),
    [
        ("vadd.s32.s32.s32 r, s, t", 80, "unknown instruction"),
        ("add.wrap.s32 r, s, t", 80, "unknown instruction"),
        ("fma.f32 r, s, t, t", 80, "unknown instruction"),
        ("atom.global.add.f32 r, [out], s", 80, "unknown instruction"),
        ("mov.u32 r, %clock", 80, "unknown operand"),
        ("bar.sync 1, 64", 80, "only barrier 0"),
        ("cp.async.commit_group", 75, "needs sm_80"),
        ("cvt.rna.tf32.f32 r, s", 75, "needs sm_80"),
        ("cvt.rn.bf16.f32 h, s", 75, "needs sm_80"),
        ("add.bf16 h, h, h", 80, "needs sm_90"),
        (
            "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
            "{r,r,r,r},{s,s,s,s},{t,t},{r,r,r,r}",
            75,
            "needs sm_80",
        ),
    ],
)
def test_refusals(gpu, code, target, reason):
    assert gpu.refusal("cuModuleLoadData", module(f"{code};", target)) == INVALID_PTX
    assert code in gpu.report
    assert reason in gpu.report
    assert gpu.count("live_modules") == 0
