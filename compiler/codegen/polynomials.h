// Written by tests/maths/fit_polynomials.py. Each list has the coefficients of P, from the constant up.
#ifndef NNCC_CODEGEN_POLYNOMIALS_H
#define NNCC_CODEGEN_POLYNOMIALS_H

// exp(r) = P(r) on [-0.347, 0.347]; error in the result 3.1e-09
static const double exp_terms[] = {0x1p+0,        0x1p+0,        0x1.fffffcp-2, 0x1.555492p-3,
                                   0x1.5558b6p-5, 0x1.1239a2p-7, 0x1.6a4748p-10};

// exp(r) - 1 = r + r^2 P(r) on [-0.347, 0.347]; error in the result 4.3e-10
static const double expm1_terms[] = {0x1p-1,        0x1.555554p-3,  0x1.5554f8p-5,
                                     0x1.1112d4p-7, 0x1.6d3a5ep-10, 0x1.9e7c84p-13};

// log(1 + f) = f + f^2 P(f) on [-0.293, 0.415]; error in the result 3.0e-08
static const double log_terms[] = {-0x1.fffffap-2, 0x1.5556f4p-2, -0x1.0004aep-2, 0x1.98d25cp-3,
                                   -0x1.5359f6p-3, 0x1.318874p-3, -0x1.251c5p-3,  0x1.65e588p-4};

// (1 - exp(-2r)) / 2 = r + r^2 P(r) on [-0.173, 0.173]; error in the result 1.4e-08
static const double tanh_terms[] = {-0x1.fffffep-1, 0x1.5554b4p-1, -0x1.5556f2p-2, 0x1.122562p-3, -0x1.6b9cc2p-5};

// erf(x) = x + x P(x^2) on [0, 1]; error in the result 1.4e-09
static const double erf_near_terms[] = {0x1.06eba8p-3, -0x1.81273ep-2,  0x1.ce2ce6p-4, -0x1.b7f71ap-6,
                                        0x1.53f224p-8, -0x1.a3515ep-11, 0x1.4771fcp-14};

// log(1 - erf(1 + d)) = P(d) on [0, 3]; error in the result 9.4e-09
static const double erf_far_terms[] = {-0x1.d97fcp+0, -0x1.51c988p+1,  -0x1.afb474p-1, -0x1.51efa6p-5,
                                       0x1.34e744p-7, -0x1.7dd19ap-10, 0x1.596d08p-14};

// sin(2 pi t) = t P(t^2) on [0, 0.25]; error in the result 2.9e-08
static const double sin_turns_terms[] = {0x1.921fb6p+2, -0x1.4abbfp+5, 0x1.466f3ep+6, -0x1.32e974p+6, 0x1.4701ep+5};

// sin(pi f) = f P(f^2) on [0, 0.57]; error in the result 1.1e-10
static const double sin_f64_terms[] = {0x1.921fb54388045p+1,  -0x1.4abbce18282f5p+2, 0x1.466bb2e015e32p+1,
                                       -0x1.32cef46e3a2ecp-1, 0x1.4fc75bae54f0dp-4,  -0x1.c562dbf7e1e78p-8};

// log2((1 + s) / (1 - s)) = s P(s^2) on [0, 0.172]; error in the result 4.3e-12
static const double log2_f64_terms[] = {0x1.71547652beef4p+1, 0x1.ec709d1173a33p-1, 0x1.277780fe53872p-1,
                                        0x1.a58cff1066548p-2, 0x1.5cf2c5953459cp-2};

// atan(t) = t + t^3 P(t^2) on [0, 0.415]; error in the result 2.3e-11
static const double atan_f64_terms[] = {-0x1.555554c46e046p-2, 0x1.9999177492e1p-3,   -0x1.247eb6f18530bp-3,
                                        0x1.c46063e8dfdb4p-4,  -0x1.5b1b1d36a096ap-4, 0x1.844751eda9194p-5};

// 2^r = P(r) on [-0.5, 0.5]; error in the result 4.0e-11
static const double exp2_f64_terms[] = {0x1.ffffffffabbd6p-1,  0x1.62e42ff116294p-1, 0x1.ebfbe0a4be3bcp-3,
                                        0x1.c6b08aaf2d548p-5,  0x1.3b29dc40fa0a5p-7, 0x1.5d8a708a0c91bp-10,
                                        0x1.446a1fc61542bp-13, 0x1.fe1781c50c6c8p-17};

// 1 / pi as high + low, less the leading bits that give an even integer when any f32 of at least `from`
// multiplies them. Each product stays under 2^50.
static const struct {
  double from, high, low;
} inverse_pi[] = {
    {0, 0x1.45f306dc9c883p-2, -0x1.6b01ec5417056p-56},
    {0x1p+50, -0x1.1b1bbead603d9p-29, 0x1.5f47d4d377037p-83},
    {0x1p+76, -0x1.5ac07b1505c16p-54, 0x1.a6ee06db14acdp-108},
    {0x1p+102, -0x1.505c1596447e5p-82, 0x1.b14acc9e21c82p-136},
};

// The whole part of 2^199 / pi, from its lowest word up.
static const unsigned inverse_pi_words[] = {0x10e4107f, 0xd8a5664f, 0x4d377036, 0x09d5f47d,
                                            0x91054a7f, 0xbe60db93, 0x00000028, 0x00000000};

#endif
