// Contraction ordering, the general form of matrix-chain multiplication. With matrices A and B and a vector x, all n
// wide:
//
//   (A B) x takes n^3 + n^2 multiplications, and A (B x) takes 2 n^2.
//
// Dynamic programming over the subsets of terms finds the order with the fewest, in 3^count steps. While there are too
// many terms for that, a greedy rule joins the pair that shrinks the most, and of those the cheapest.
#include "dsl/ops/contraction_order.h"

#include <math.h>

enum { MAX_SEARCHED = 10 };

typedef struct {
  Arena *arena;
  const Dim *sizes;
  LabelSet output;
  int count;
  LabelSet *labels; // of the terms that are left,
  int *places;      // and where each was at the start
  LIST(Contraction) steps;
} Network;

static double volume(const Network *n, LabelSet labels) {
  double elements = 1;
  for (; labels; labels &= labels - 1)
    elements *= (double)n->sizes[__builtin_ctzll(labels)].size;
  return elements;
}

static bool can_be_tensor(const Network *n, LabelSet labels) {
  return __builtin_popcountll(labels) <= MAX_RANK && volume(n, labels) <= (double)MAX_ELEMENTS;
}

// The labels that outlast the product of any two terms.
static LabelSet lasting_labels(const Network *n) {
  LabelSet once = 0, twice = 0, thrice = 0;
  for (int i = 0; i < n->count; i++) {
    thrice |= twice & n->labels[i];
    twice |= once & n->labels[i];
    once |= n->labels[i];
  }
  return thrice | n->output;
}

static void join_greedily(Network *n) {
  LabelSet lasting = lasting_labels(n);
  Contraction best = {0};
  double least = INFINITY, cheapest = INFINITY;
  for (int right = 1; right < n->count; right++)
    for (int left = 0; left < right; left++) {
      LabelSet a = n->labels[left], b = n->labels[right], kept = (a ^ b) | (a & b & lasting);
      double growth = can_be_tensor(n, kept) ? volume(n, kept) - volume(n, a) - volume(n, b) : INFINITY;
      double cost = volume(n, a | b);
      if (growth < least || (growth == least && cost < cheapest))
        least = growth, cheapest = cost, best = (Contraction){left, right, kept};
    }
  PUSH(n->arena, n->steps, (Contraction){n->places[best.left], n->places[best.right], best.kept});
  n->labels[best.left] = best.kept;
  n->count--;
  n->labels[best.right] = n->labels[n->count];
  n->places[best.right] = n->places[n->count];
}

// The best way to multiply a subset of the terms.
typedef struct {
  LabelSet all, kept;
  Bits left; // the part that has its first term
  double cost;
} Subset;

static void find_best_split(const Network *n, Subset *subsets, Bits terms) {
  Subset *subset = &subsets[terms];
  Bits first = terms & -terms;
  subset->cost = terms == first ? 0 : INFINITY;
  for (Bits left = (terms - 1) & terms; left; left = (left - 1) & terms) {
    if (!(left & first))
      continue;
    const Subset *a = &subsets[left], *b = &subsets[terms & ~left];
    double cost = can_be_tensor(n, subset->kept) ? a->cost + b->cost + volume(n, a->kept | b->kept) : INFINITY;
    if (cost < subset->cost || !subset->left)
      subset->cost = cost, subset->left = left;
  }
}

// Returns the place of the result.
static int add_steps(Network *n, const Subset *subsets, Bits terms) {
  const Subset *subset = &subsets[terms];
  if (!subset->left)
    return n->places[__builtin_ctz(terms)];
  int left = add_steps(n, subsets, subset->left), right = add_steps(n, subsets, terms & ~subset->left);
  PUSH(n->arena, n->steps, (Contraction){left, right, subset->kept});
  return left;
}

static void join_optimally(Network *n) {
  Bits every = bits_below(n->count);
  Subset subsets[1 << MAX_SEARCHED] = {0};
  for (Bits terms = 1; terms <= every; terms++)
    subsets[terms].all = subsets[terms & (terms - 1)].all | n->labels[__builtin_ctz(terms)];
  for (Bits terms = 1; terms <= every; terms++) {
    subsets[terms].kept = subsets[terms].all & (subsets[every & ~terms].all | n->output);
    find_best_split(n, subsets, terms);
  }
  add_steps(n, subsets, every);
}

const Contraction *order_contractions(Arena *arena, int count, const LabelSet *terms, LabelSet output,
                                      const Dim *sizes) {
  Network n = {.arena = arena, .sizes = sizes, .output = output, .count = count};
  n.labels = arena_copy(arena, terms, (size_t)count * sizeof(LabelSet));
  n.places = NEW_ARRAY(arena, int, count);
  for (int i = 0; i < count; i++)
    n.places[i] = i;
  while (n.count > MAX_SEARCHED)
    join_greedily(&n);
  join_optimally(&n);
  return n.steps.items;
}
