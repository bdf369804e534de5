// Written by tests/maths/fit_polynomials.py. Each list has the coefficients of P, from the constant up.
#ifndef NNCC_DSL_OPS_POLYNOMIALS_H
#define NNCC_DSL_OPS_POLYNOMIALS_H

// erfc(x) exp(x^2) (x + 2) = P(u), with u = 1 / (x + 2) - 1 / 4, on [-0.17, 0.15]; error in the result 9.5e-09
static const double erfc_terms[] = {0x1.058671df02a05p+0, 0x1.5fd386af1664fp+1,  0x1.1e2dac2cb679cp+2,
                                    0x1.2a87a7ed28cecp+1, -0x1.602b81c93ed68p+2, -0x1.a816d772e9785p+2,
                                    0x1.899b6f32cf71ep+3, 0x1.a5388333cf68ap+3,  -0x1.ef2dd8536b0ccp+4};

// (1 - ndtr(x)) exp(x^2 / 2) = 1 / 2 + s P(s), with s = x / (x + 4), on [0, 0.8]; error in the result 1.4e-11
static const double normal_tail_terms[] = {-0x1.9884533bccdbep+0, 0x1.33bdd5ca91e09p+1, -0x1.0da2ef023b48bp+1,
                                           0x1.be65ea7e691cfp-1,  0x1.b0f16cbab6c42p-4, -0x1.b2ff2b4ca1136p-3,
                                           -0x1.731ec774fa759p-7, 0x1.4cf5afc85ca55p-6, 0x1.2f0c456226d64p-4,
                                           -0x1.13e434055f09ap-4, 0x1.1b206ddb8cadp-6};

// lgamma(2 + f) = f P(f) on [-0.5, 0.5]; error in the result 2.7e-10
static const double lgamma_terms[] = {
    0x1.b0ee607074ec2p-2, 0x1.4a34cc6019d94p-2,  -0x1.13dffc991f65ep-4, 0x1.5131db4a258ddp-6,   -0x1.e40f2dc4ea843p-8,
    0x1.7b0672ebec394p-9, -0x1.36e46210cd79p-10, 0x1.06f067650bebp-11,  -0x1.09f03947e31b5p-12, 0x1.009deccc72fccp-13};

#endif
