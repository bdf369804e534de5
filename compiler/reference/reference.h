// The reference interpreter: runs a program's graphs as they were recorded, floats as float64 and integers exactly.
//
// A tensor is an array of Scalar, dense and row-major at its size in the call: a dynamic dimension shrinks with
// `sizes`.
#ifndef NNCC_REFERENCE_REFERENCE_H
#define NNCC_REFERENCE_REFERENCE_H

#include "graph/graph.h"

typedef struct Reference Reference;

// An instance with variables of its own, which the initializer has filled. The program must outlive it.
Reference *reference_create(const Program *program, int64_t seed);
Reference *reference_create_in_f32(const Program *program); // with every result rounded, as compiled code has it
void reference_destroy(Reference *reference);

// The variable's elements, to read or to write. They stay at this address.
Scalar *reference_variable(Reference *reference, const Variable *variable);

// arguments[a->index] holds the elements of each input and output, and of the fault if the function has one. A NULL
// output is skipped.
void reference_call(Reference *reference, const Graph *function, Sizes sizes, Scalar *const *arguments);

// What an elementwise node makes of one element of each operand.
Scalar reference_elementwise(const Node *node, const Scalar *operands);

// Encrypts the counter in `words`.
void threefry(const uint32_t key[2], uint32_t words[2]);

// The elements that a tensor of this shape has in a call.
int64_t element_count_at(const Shape *shape, Sizes sizes);

// The size of such a tensor as dense data of that type, and zeroed room for it.
size_t dense_bytes(Type type, const Shape *shape, Sizes sizes);
void *allocate_dense(Arena *arena, Type type, const Shape *shape, Sizes sizes);

// Dense data of that type, as the interpreter takes it.
Scalar *load_scalars(Arena *arena, Type type, const void *data, int64_t count);

#endif
