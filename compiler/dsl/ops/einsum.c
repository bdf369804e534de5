// Einstein summation. Each operand first loses what needs no product, and the rest are multiplied in pairs:
//
//   "iij,jk,kl->i"   a[i, j] = first[i, i, j];   c[k] = sum over l of third[k, l];
//                    b[j] = sum over k of second[j, k] * c[k];   y[i] = sum over j of a[i, j] * b[j]
#include "dsl/ops/contraction_order.h"
#include "dsl/ops/products.h"
#include "dsl/precision.h"

#include <string.h>

// The dimensions of an ellipsis have the first labels, aligned at their end. Then come the letters. So ascending order
// is that of an implicit output.
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { FIRST_LETTER = MAX_RANK, LABELS = FIRST_LETTER + sizeof(letters) - 1 };

typedef struct {
  int count;
  int8_t at[LABELS];
} Subscripts;

typedef struct {
  Node *x;
  Subscripts labels;
} Term;

typedef struct {
  const char *equation, *rest; // all of it, and what is still to be read
  LIST(Term) terms;
  Subscripts output;
  int ellipsis_rank;
  Dim sizes[LABELS];
  int uses[LABELS];
} Einsum;

static void add_label(Subscripts *labels, int label) { labels->at[labels->count++] = (int8_t)label; }

static int place_of(const Subscripts *labels, int label) {
  const int8_t *found = memchr(labels->at, label, (size_t)labels->count);
  return found ? (int)(found - labels->at) : NONE;
}

static LabelSet set_of(const Subscripts *labels) {
  LabelSet set = 0;
  for (int d = 0; d < labels->count; d++)
    set |= only_label(labels->at[d]);
  return set;
}

static const char *text_of_label(int label) {
  return label < FIRST_LETTER ? "a dimension of \"...\""
                              : arena_format(recorder.arena, "'%c'", letters[label - FIRST_LETTER]);
}

// The equation

static bool skip(Einsum *e, const char *text) {
  e->rest += strspn(e->rest, " ");
  bool is_next = strncmp(e->rest, text, strlen(text)) == 0;
  e->rest += is_next ? strlen(text) : 0;
  return is_next;
}

// Reads letters, and sets *ellipsis to the number of them before "...", or NONE.
static Subscripts read_letters(Einsum *e, int *ellipsis) {
  Subscripts labels = {0};
  for (*ellipsis = NONE;; e->rest++) {
    while (skip(e, "...")) {
      if (*ellipsis != NONE)
        REJECT("\"%s\" has two ellipses for one tensor", e->equation);
      *ellipsis = labels.count;
    }
    const char *letter = *e->rest ? strchr(letters, *e->rest) : NULL;
    if (!letter)
      return labels;
    check_rank(labels.count + 1);
    add_label(&labels, FIRST_LETTER + (int)(letter - letters));
  }
}

static Subscripts with_ellipsis(const Subscripts *named, int place, int rank) {
  Subscripts labels = {0};
  for (int d = 0; d <= named->count; d++) {
    for (int label = FIRST_LETTER - rank; d == place && label < FIRST_LETTER; label++)
      add_label(&labels, label);
    if (d < named->count)
      add_label(&labels, named->at[d]);
  }
  return labels;
}

static _Noreturn void reject_rest(const Einsum *e) {
  REJECT("cannot read \"%s\" from \"%s\" on; it takes letters and \"...\", commas between operands, and \"->\" before "
         "the output",
         e->equation, e->rest);
}

static void read_operand(Einsum *e, Term *term, int number) {
  int ellipsis;
  Subscripts named = read_letters(e, &ellipsis);
  if (*e->rest && *e->rest != ',' && strncmp(e->rest, "->", 2) != 0)
    reject_rest(e);
  int unnamed = term->x->shape.rank - named.count;
  if (unnamed < 0 || (unnamed > 0 && ellipsis == NONE))
    REJECT("\"%s\" names %d dimension%s of operand %d, which is %s", e->equation, named.count,
           named.count == 1 ? "" : "s", number, text_of(term->x));
  term->labels = with_ellipsis(&named, ellipsis, unnamed);
  e->ellipsis_rank = (int)max_of(e->ellipsis_rank, unnamed);
}

static void note_sizes(Einsum *e, const Term *term, int number) {
  for (int d = 0; d < term->labels.count; d++) {
    int label = term->labels.at[d];
    Dim own = term->x->shape.dims[d], first = term->x->shape.dims[place_of(&term->labels, label)];
    Dim *size = &e->sizes[label];
    if (!same_dim(own, first))
      REJECT("%s is repeated in operand %d, %s, but its sizes there differ", text_of_label(label), number,
             text_of(term->x));
    if (e->uses[label]++ == 0 || same_dim(*size, fixed_dim(1)))
      *size = own;
    if (!same_dim(own, *size) && !same_dim(own, fixed_dim(1)))
      REJECT("%s has the size %s in operand %d, %s, but %s in an earlier one; they must match, or one of them be 1",
             text_of_label(label), text_of_dim(own), number, text_of(term->x), text_of_dim(*size));
  }
}

static void read_output(Einsum *e) {
  int ellipsis;
  Subscripts named = read_letters(e, &ellipsis);
  if (*e->rest)
    reject_rest(e);
  for (int d = 0; d < named.count; d++) {
    if (!e->uses[named.at[d]])
      REJECT("the output of \"%s\" has %s, which no operand has", e->equation, text_of_label(named.at[d]));
    if (place_of(&named, named.at[d]) != d)
      REJECT("the output of \"%s\" has %s twice", e->equation, text_of_label(named.at[d]));
  }
  e->output = with_ellipsis(&named, ellipsis, e->ellipsis_rank);
}

static void read_equation(Einsum *e) {
  int wanted = 1;
  for (const char *c = e->equation; *c && *c != '-'; c++)
    wanted += *c == ',';
  if (wanted != e->terms.count)
    REJECT("\"%s\" is for %d operand%s, but got %d", e->equation, wanted, wanted == 1 ? "" : "s", e->terms.count);
  for (int i = 0; i < e->terms.count; i++) {
    read_operand(e, &e->terms.items[i], i);
    note_sizes(e, &e->terms.items[i], i);
    skip(e, ",");
  }
  if (skip(e, "->")) {
    read_output(e);
    return;
  }
  for (int label = 0; label < LABELS; label++)
    if (label < FIRST_LETTER ? e->uses[label] > 0 : e->uses[label] == 1)
      add_label(&e->output, label);
}

// Single terms

static Shape shape_with(const Einsum *e, const Subscripts *labels) {
  check_rank(labels->count);
  Shape shape = {.rank = labels->count};
  for (int d = 0; d < shape.rank; d++)
    shape.dims[d] = e->sizes[labels->at[d]];
  check_element_count(&shape);
  return shape;
}

static Subscripts labels_without(const Subscripts *labels, Bits dims) {
  Subscripts rest = {0};
  FOR_EACH_BIT (d, bits_below(labels->count) & ~dims)
    add_label(&rest, labels->at[d]);
  return rest;
}

// A term without a label is broadcast along it.
static Term without_ones(Term term) {
  Bits ones = 0;
  for (int d = 0; d < term.labels.count; d++)
    ones |= same_dim(term.x->shape.dims[d], fixed_dim(1)) ? bit(d) : 0;
  Shape shape = shape_without(&term.x->shape, ones);
  return (Term){reshape(term.x, &shape), labels_without(&term.labels, ones)};
}

// Drops dimension `dim`, whose label an earlier one has too.
static Term diagonal(Term term, int dim) {
  Shape shape = shape_without(&term.x->shape, bit(dim));
  int8_t index_dim[MAX_RANK] = {0};
  for (int d = 0; d < term.labels.count; d++)
    index_dim[d] = (int8_t)(d == dim ? NONE : d - (d > dim));
  Node *index = build_index_along(current_graph(), &shape, place_of(&term.labels, term.labels.at[dim]));
  return (Term){build_gather(current_graph(), term.x, index, index_dim), labels_without(&term.labels, bit(dim))};
}

static Term without_repeats(Term term) {
  for (int d = term.labels.count - 1; d > 0; d--)
    term = place_of(&term.labels, term.labels.at[d]) < d ? diagonal(term, d) : term;
  return term;
}

static Term summed_to(Term term, LabelSet kept) {
  Bits summed = 0;
  for (int d = 0; d < term.labels.count; d++)
    summed |= kept & only_label(term.labels.at[d]) ? 0 : bit(d);
  return (Term){reduce(OP_REDUCE_SUM, term.x, summed), labels_without(&term.labels, summed)};
}

static Node *arranged(const Einsum *e, Term term, const Subscripts *labels) {
  Shape shape = shape_with(e, labels);
  int8_t source_dim[MAX_RANK] = {0};
  for (int d = 0; d < shape.rank; d++)
    source_dim[d] = (int8_t)place_of(&term.labels, labels->at[d]);
  return build_arrange(current_graph(), term.x, &shape, source_dim);
}

// Products

static Labelled labelled(const Einsum *e, const Subscripts *own, const Subscripts *all) {
  Labelled tensor = {.shape = shape_with(e, own)};
  for (int d = 0; d < own->count; d++)
    tensor.labels[d] = (int8_t)place_of(all, own->at[d]);
  return tensor;
}

// Appends the labels of `from` that are wanted and new.
static void add_labels(Subscripts *labels, const Subscripts *from, LabelSet wanted) {
  for (int d = 0; d < from->count; d++)
    if (wanted & only_label(from->at[d]) & ~set_of(labels))
      add_label(labels, from->at[d]);
}

static Term product_of(const Einsum *e, Term a, Term b, LabelSet kept) {
  Subscripts all = a.labels, result = {0};
  add_labels(&all, &b.labels, set_of(&b.labels));
  add_labels(&result, &e->output, kept);
  add_labels(&result, &all, kept);
  if (result.count > MAX_RANK)
    REJECT("\"%s\" needs a tensor of %d dimensions on the way; the limit is %d", e->equation, result.count, MAX_RANK);
  a.x = as_factor(a.x);
  b.x = as_factor(b.x);
  if (result.count == all.count) {
    Node *left = arranged(e, a, &result);
    return (Term){as_activation(multiply(left, arranged(e, b, &result))), result};
  }
  Labelled tensors[3] = {labelled(e, &a.labels, &all), labelled(e, &b.labels, &all), labelled(e, &result, &all)};
  Node *y = contract(a.x, b.x, tensors, (Product){.window_count = 0});
  return (Term){as_activation(y), result};
}

static Node *evaluate(const Einsum *e) {
  Term *terms = e->terms.items;
  int count = e->terms.count;
  LabelSet output = set_of(&e->output), seen = 0, needed = output, *sets = NEW_ARRAY(recorder.arena, LabelSet, count);
  for (int i = 0; i < count; i++) {
    terms[i] = without_repeats(without_ones(terms[i]));
    needed |= seen & set_of(&terms[i].labels);
    seen |= set_of(&terms[i].labels);
  }
  for (int i = 0; i < count; i++) {
    terms[i] = summed_to(terms[i], needed);
    sets[i] = set_of(&terms[i].labels);
  }
  const Contraction *steps = order_contractions(recorder.arena, count, sets, output, e->sizes);
  for (int i = 0; i < count - 1; i++)
    terms[steps[i].left] = product_of(e, terms[steps[i].left], terms[steps[i].right], steps[i].kept);
  return arranged(e, terms[0], &e->output);
}

nn_tensor nn_einsum_(nn_site_ site, const char *equation, const nn_tensor *operands) {
  begin_call(site);
  if (!equation)
    REJECT("the equation is NULL");
  Einsum e = {.equation = equation, .rest = equation};
  for (Node *x; (x = optional_node_of(*operands)); operands++)
    PUSH(recorder.arena, e.terms, (Term){.x = checked_float(x)});
  read_equation(&e);
  shape_with(&e, &e.output); // so that too large an output is reported as such
  return end_call(evaluate(&e));
}
