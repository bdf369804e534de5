// The reverse rules of attention and of its gradient.
#ifndef NNCC_AUTODIFF_ATTENTION_H
#define NNCC_AUTODIFF_ATTENTION_H

#include "autodiff/rules.h"

Node *reverse_attention(Reversal *reversal, int operand);

#endif
