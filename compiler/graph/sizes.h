// The size of a dimension: a number, or a formula of the sizes that each call gives, such as rows*(length - 1).
//
// Memory is laid out for the largest call, so a formula appears only in loop bounds and masks. Formulas never fall as a
// given size grows. They are kept in a normal form and hash-consed, so equal ones have one address.
#ifndef NNCC_GRAPH_SIZES_H
#define NNCC_GRAPH_SIZES_H

#include "support/arena.h"
#include "support/numbers.h"

enum { MAX_DYNAMIC = 3 }; // sizes of a function, beside its rows

// What one call gives. A size that the function lacks is ignored.
typedef struct {
  int64_t rows, dynamic[MAX_DYNAMIC];
} Sizes;

static inline Sizes with_rows(int64_t rows) { return (Sizes){.rows = rows}; }

typedef struct SizeFormula SizeFormula;

typedef struct {
  int64_t size;               // in the largest call; in a shape, it is at least 1 in every call
  const SizeFormula *formula; // of which it is a multiple, or NULL if it is fixed
} Dim;

typedef enum { SIZE_ROWS, SIZE_DYNAMIC, SIZE_SUM, SIZE_PRODUCT, SIZE_QUOTIENT } SizeOp;

typedef struct SizeTable SizeTable;

struct SizeFormula {
  SizeOp op;
  Dim left, right; // a quotient is rounded down, and its `right` is fixed
  int64_t most;
  bool follows_rows;
  // Of a given size.
  const char *name;
  int index; // among the function's dynamic sizes
  int64_t least;

  SizeTable *table;
  int id; // its place there
};

// The formulas of one function.
struct SizeTable {
  Arena *arena;
  LIST(SizeFormula *) formulas;
  LIST(SizeFormula *) dynamic; // in the order of a call's arguments
  bool rows_are_shared;        // under -data-parallel: the row count includes the rows of any number of other ranks
};

Dim rows_in(SizeTable *table, int64_t most);
Dim add_dynamic_size(SizeTable *table, const char *name, int64_t most);

static inline Dim fixed_dim(int64_t size) { return (Dim){.size = size}; }
static inline Dim dim_of_formula(const SizeFormula *formula) { return (Dim){formula->most, formula}; }
static inline bool same_dim(Dim a, Dim b) { return a.size == b.size && a.formula == b.formula; }
static inline bool is_dynamic(Dim dim) { return dim.formula != NULL; } // the rows count as dynamic too
static inline bool follows_rows(Dim dim) { return dim.formula && dim.formula->follows_rows; }

// The size in every call is a multiple of this.
static inline int64_t fixed_factor(Dim dim) { return dim.formula ? dim.size / dim.formula->most : dim.size; }
static inline Dim scale_dim(Dim dim, int64_t factor) { return (Dim){dim.size * factor, dim.formula}; }

int64_t size_at(Dim dim, Sizes sizes);
int64_t least_size(Dim dim);    // in any call that the function accepts
int64_t greatest_size(Dim dim); // for proofs, which must hold for the other ranks' rows too

// Only a fixed operand of a sum may be negative.
Dim add_dims(Dim a, Dim b);
Dim multiply_dims(Dim a, Dim b);
Dim floor_divide_dim(Dim dim, int64_t divisor);

// What times `part` is `whole` in every call. It has size 0 if there is none.
Dim missing_factor(Dim whole, Dim part);

// What each row adds to a dimension that is the rows times something else. It has size 0 for any other.
Dim per_row(Dim dim);

// Without the factors that are 1 in every call, such as the rows of a batch of one.
Dim without_unit_factors(Dim dim);

// In no call is a - b more than this.
int64_t greatest_excess(Dim a, Dim b);
static inline bool never_exceeds(Dim a, Dim b) { return greatest_excess(a, b) <= 0; }

// Raises the least value of the one dynamic size that the dimension follows, until the dimension is at least 1. False
// if that cannot be done.
bool keep_positive(Dim dim);

const char *dim_text(Arena *arena, Dim dim); // "rows*4"

#endif
