"""Fits the polynomials of the inline maths functions, or of those that the language composes, and prints their header.

Needs numpy and mpmath:

    python tests/maths/fit_polynomials.py | clang-format-19 > compiler/codegen/polynomials.h
    python tests/maths/fit_polynomials.py dsl | clang-format-19 > compiler/dsl/ops/polynomials.h
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np

Function = Callable[[float], float]

LN2 = math.log(2)
SLACK = 1.001  # a rounded range reduction lands a little outside its interval
POINTS = 2000
ROUNDS = 400


@dataclass(frozen=True)
class Fit:
    """target(x) = known(x) + factor(x) * P(x ** power) on an interval, with the least greatest error."""

    name: str
    formula: str
    terms: int
    interval: tuple[float, float]
    target: Function
    known: Function = lambda _: 0.0
    factor: Function = lambda _: 1.0
    power: int = 1
    unit: Function | None = None  # what the error is measured against; by default, the target
    single: bool = True  # evaluated in f32, so its coefficients must be f32


FITS = [
    Fit("exp", "exp(r) = P(r)", 7, (-LN2 / 2 * SLACK, LN2 / 2 * SLACK), math.exp),
    Fit(
        "expm1",
        "exp(r) - 1 = r + r^2 P(r)",
        6,
        (-LN2 / 2 * SLACK, LN2 / 2 * SLACK),
        math.expm1,
        known=lambda r: r,
        factor=lambda r: r * r,
    ),
    Fit(
        "log",
        "log(1 + f) = f + f^2 P(f)",
        8,
        ((0.5**0.5 - 1) * SLACK, (2**0.5 - 1) * SLACK),
        math.log1p,
        known=lambda f: f,
        factor=lambda f: f * f,
    ),
    Fit(
        "tanh",
        "(1 - exp(-2r)) / 2 = r + r^2 P(r)",
        5,
        (-LN2 / 4 * SLACK, LN2 / 4 * SLACK),
        lambda r: -math.expm1(-2 * r) / 2,
        known=lambda r: r,
        factor=lambda r: r * r,
    ),
    Fit("erf_near", "erf(x) = x + x P(x^2)", 7, (0, 1), math.erf, known=lambda x: x, factor=lambda x: x, power=2),
    Fit(
        "erf_far",
        "log(1 - erf(1 + d)) = P(d)",
        7,
        (0, 3),
        lambda d: math.log(math.erfc(1 + d)),
        unit=lambda d: math.erf(1 + d) / math.erfc(1 + d),
    ),
    Fit(
        "sin_turns",
        "sin(2 pi t) = t P(t^2)",
        5,
        (0, 0.25),
        lambda t: math.sin(2 * math.pi * t),
        factor=lambda t: t,
        power=2,
    ),
    Fit(
        "sin_f64",
        "sin(pi f) = f P(f^2)",
        6,
        (0, 0.57),
        lambda f: math.sin(math.pi * f),
        factor=lambda f: f,
        power=2,
        single=False,
    ),
    Fit(
        "log2_f64",
        "log2((1 + s) / (1 - s)) = s P(s^2)",
        5,
        (0, (3 - 8**0.5) * SLACK),
        lambda s: 2 * math.atanh(s) / LN2,
        factor=lambda s: s,
        power=2,
        single=False,
    ),
    Fit(
        "atan_f64",
        "atan(t) = t + t^3 P(t^2)",
        6,
        (0, (2**0.5 - 1) * SLACK),
        math.atan,
        known=lambda t: t,
        factor=lambda t: t**3,
        power=2,
        single=False,
    ),
    Fit("exp2_f64", "2^r = P(r)", 8, (-0.5, 0.5), lambda r: 2**r, single=False),
]


def normal_tail(s: float) -> float:
    x = 4 * s / (1 - s)
    return math.erfc(x / 2**0.5) / 2 * math.exp(x * x / 2)


DSL_FITS = [
    Fit(
        "erfc",
        "erfc(x) exp(x^2) (x + 2) = P(u), with u = 1 / (x + 2) - 1 / 4,",
        9,
        (1 / 12.5 - 0.25, 1 / 2.5 - 0.25),
        lambda u: math.erfc(x := 1 / (u + 0.25) - 2) * math.exp(x * x) * (x + 2),
        single=False,
    ),
    Fit(
        "normal_tail",
        "(1 - ndtr(x)) exp(x^2 / 2) = 1 / 2 + s P(s), with s = x / (x + 4),",
        11,
        (0, 0.8),
        normal_tail,
        known=lambda _: 0.5,
        factor=lambda s: s,
        unit=lambda s: normal_tail(s) * (1 + (4 * s / (1 - s)) ** 2),  # as the rounding of x^2 grows
        single=False,
    ),
    Fit(
        "lgamma",
        "lgamma(2 + f) = f P(f)",
        10,
        (-0.5, 0.5),
        lambda f: float(mpmath.loggamma(2 + mpmath.mpf(f))),
        factor=lambda f: f,
        single=False,
    ),
]


def minimax(basis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Lawson's iteration: least squares, with each point's weight growing by its error."""
    weights = np.ones(len(wanted))
    for _ in range(ROUNDS):
        roots = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * roots[:, None], wanted * roots, rcond=None)[0]
        weights *= np.abs(basis @ solution - wanted)
        weights = weights / weights.sum() + 1e-30
    return solution


def solve(fit: Fit) -> tuple[list[float], float]:
    """Rounds one coefficient at a time, so that the later ones make up for it."""
    low, high = fit.interval
    points = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(POINTS) + 0.5) / POINTS)
    unit = fit.unit or fit.target
    left = np.array([(fit.target(x) - fit.known(x)) / unit(x) for x in points])
    basis = np.array([[fit.factor(x) * x ** (fit.power * k) / unit(x) for k in range(fit.terms)] for x in points])
    coefficients = []
    for k in range(fit.terms):
        best = minimax(basis[:, k:], left)[0]
        coefficients.append(float(np.float32(best) if fit.single else best))
        left -= coefficients[-1] * basis[:, k]
    return coefficients, float(np.abs(left).max())


def literal(value: float) -> str:
    digits, exponent = value.hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_polynomial(fit: Fit) -> None:
    coefficients, error = solve(fit)
    print(f"// {fit.formula} on [{fit.interval[0]:.3g}, {fit.interval[1]:.3g}]; error in the result {error:.1e}")
    print(f"static const double {fit.name}_terms[] = {{{', '.join(map(literal, coefficients))}}};\n")


def print_inverse_pi() -> None:
    print("// 1 / pi as high + low, less the leading bits that give an even integer when any f32 of at least `from`")
    print("// multiplies them. Each product stays under 2^50.")
    print("static const struct { double from, high, low; } inverse_pi[] = {")
    mpmath.mp.prec = 400
    for exponent in (None, 50, 76, 102):
        rest = 1 / mpmath.pi
        if exponent:
            step = mpmath.ldexp(1, 24 - exponent)
            rest -= step * mpmath.nint(rest / step)
        start = literal(2.0**exponent) if exponent else "0"
        print(f"{{{start}, {literal(float(rest))}, {literal(float(rest - float(rest)))}}},")
    print("};\n")
    bits = int(mpmath.floor(mpmath.ldexp(1, 199) / mpmath.pi))
    words = ", ".join(f"{bits >> 32 * place & 0xFFFFFFFF:#010x}" for place in range(8))
    print("// The whole part of 2^199 / pi, from its lowest word up.")
    print(f"static const unsigned inverse_pi_words[] = {{{words}}};\n")


def main() -> None:
    print("// Written by tests/maths/fit_polynomials.py. Each list has the coefficients of P, from the constant up.")
    for_dsl = sys.argv[1:] == ["dsl"]
    guard = f"NNCC_{'DSL_OPS' if for_dsl else 'CODEGEN'}_POLYNOMIALS_H"
    print(f"#ifndef {guard}\n#define {guard}\n")
    for fit in DSL_FITS if for_dsl else FITS:
        print_polynomial(fit)
    if not for_dsl:
        print_inverse_pi()
    print("#endif")


if __name__ == "__main__":
    main()
