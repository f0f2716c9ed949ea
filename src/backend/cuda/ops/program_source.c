// A program is a struct with two steps, so that a kernel can have several loads in flight: `load` fetches the
// inputs of N positions, and `evaluate` has a line for each node and each output. program.cuh has their
// vocabulary.
#include "backend/cuda/ops/program_source.h"

#include <stdio.h>
#include <stdlib.h>

#define DTYPE_ENTRY(constant, ...) [constant] = #constant,
#define OPERATION_ENTRY(constant, ...) [TYCHO_ELEMENTWISE_##constant] = "TYCHO_ELEMENTWISE_" #constant,
static const char *const DTYPES[] = {FOR_EACH_DTYPE(DTYPE_ENTRY)};
static const char *const OPERATIONS[] = {FOR_EACH_ELEMENTWISE(OPERATION_ENTRY)};
static const char *const ACCESSES[] = {
    [ACCESS_FLAT] = "ACCESS_FLAT",
    [ACCESS_ROWS] = "ACCESS_ROWS",
    [ACCESS_REPEATED] = "ACCESS_REPEATED",
    [ACCESS_SCATTERED] = "ACCESS_SCATTERED",
};

// Closing the stream reports any failure.
#define PRINT(...) (void)fprintf(text, __VA_ARGS__)

static void print_inputs(FILE *text, const Variant *variant) {
  const ArrayVariant *arrays = variant->arrays;
  PRINT("  template <int N> struct Inputs {\n");
  for (int i = 0; i < variant->input_count; i++)
    PRINT("    Input<%s, %s, N> a%d;\n", DTYPES[arrays[i].dtype], ACCESSES[arrays[i].access], i);
  PRINT(
      "  };\n  template <int N> __device__ __forceinline__ void load(Inputs<N> &in, Index position) const "
      "{\n");
  PRINT("    Place<Index, %d> place{words, position};\n", variant->rank);
  for (int i = 0; i < variant->input_count; i++)
    PRINT("    in.a%d.load(words + %d, place);\n", i, arrays[i].word);
  PRINT("  }\n");
}

static void print_node(FILE *text, const NodeVariant *node) {
  const char *dtype = DTYPES[node->dtype];
  switch ((NodeKind)node->kind) {
    case NODE_LOAD: PRINT("in.a%d.values()", node->operands[0]); break;
    case NODE_CAST: PRINT("converted<%s, N>(v%d)", dtype, node->operands[0]); break;
    case NODE_NUMBER:
      if (node->literal) {
        PRINT("Number<%s>{%d}", dtype, node->literal);
      } else {
        PRINT("Number<%s>::from(words[%d])", dtype, node->operands[0]);
      }
      break;
    case NODE_APPLY:
      PRINT("apply<%s, %s, %s, N>(", OPERATIONS[node->operation], DTYPES[node->promoted], dtype);
      for (int i = 0; i < elementwise_traits((tycho_elementwise)node->operation).arity; i++)
        PRINT("%sv%d", i ? ", " : "", node->operands[i]);
      PRINT(")");
      break;
  }
}

static void print_evaluation(FILE *text, const Variant *variant) {
  PRINT(
      "  template <int N> __device__ __forceinline__ auto evaluate(const Inputs<N> &in, Index position) "
      "const {\n");
  for (int i = 0; i < variant->node_count; i++) {
    PRINT("    auto v%d = ", i);
    print_node(text, &variant->nodes[i]);
    PRINT(";\n");
  }
  for (int i = 0; i < variant->output_count; i++) {
    const ArrayVariant *output = &variant->arrays[variant->input_count + i];
    PRINT("    store<%s>(words + %d, Place<Index, %d>{words, position}, v%d);\n", ACCESSES[output->access],
          output->word, variant->rank, output->node);
  }
  PRINT("    return v%d;\n  }\n", variant->returned);
}

static void print_source(FILE *text, const Variant *variant) {
  tycho_dtype returned = (tycho_dtype)variant->nodes[variant->returned].dtype;
  PRINT("#include \"backend/cuda/ops/program.cuh\"\n#include \"%s\"\n", variant->kernel.header);
  PRINT("using Index = %s;\n", variant->is_long ? "int64_t" : "uint32_t");
  PRINT("using Element = Stored<%s>;\nusing Bits = uint%d_t;\n", DTYPES[returned],
        8 * (int)dtype_size(returned));
  PRINT("struct Program {\n  static constexpr int LANES = %d;\n", variant->kernel.lanes);
  PRINT("  static constexpr bool IS_CHAINED = %s;\n", variant->is_chained ? "true" : "false");
  PRINT("  uint64_t words[%d];\n", variant->word_count);
  print_inputs(text, variant);
  print_evaluation(text, variant);
  PRINT("};\n");
}

tycho_status program_print(char **source, char **name, const Variant *variant) {
  const ProgramKernel *kernel = &variant->kernel;
  size_t size = 0;
  FILE *text = open_memstream(source, &size);
  if (!text) return OUT_OF_HOST_MEMORY();
  print_source(text, variant);
  bool failed = ferror(text);
  failed |= fclose(text) != 0;
  if (!failed &&
      asprintf(name, "%s<%s, %d, Computed<Program>>", kernel->name, kernel->type, kernel->option) >= 0)
    return TYCHO_OK;
  free(*source);
  return OUT_OF_HOST_MEMORY();
}
