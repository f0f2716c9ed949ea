// The operations of a transformer, for float32, float16 and bfloat16. They compute in float32 at least, and
// round once. `out` is as in ops.h, and may overlap any input. `options` may be NULL.
#ifndef TYCHO_TRANSFORMER_H
#define TYCHO_TRANSFORMER_H

#include "tycho/array.h"

// (x - mean) / sqrt(variance + eps) * weight + bias, along the last axis. `weight` and `bias` may be NULL.
TYCHO_API tycho_status tycho_array_layer_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                              const tycho_array *weight, const tycho_array *bias, double eps);

// x / sqrt(mean(x^2) + eps) * weight, along the last axis. `weight` may be NULL.
TYCHO_API tycho_status tycho_array_rms_norm(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                            const tycho_array *weight, double eps);

typedef struct tycho_rope_options {
  const tycho_array *frequencies;  // float32, one for each pair that turns; the other elements are copied
  bool has_theta;                  // without one, and without frequencies, 10000
  double theta;                    // pair i has the frequency theta^(-2i / size)
  bool interleaved;                // pair i is the elements 2i and 2i + 1, not i and i + pairs
} tycho_rope_options;

// Turns each pair of `x`, which is {..., tokens, heads, size}, by its frequency times its token's position.
// `positions` holds integers and broadcasts to {..., tokens}. NULL counts the tokens from 0.
TYCHO_API tycho_status tycho_array_rope(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                                        const tycho_array *positions, const tycho_rope_options *options);

typedef struct tycho_attention_options {
  // Integers that broadcast to {...}: how many of each sequence's keys count. The device reads them.
  const tycho_array *length;
  bool causal;     // the queries are the last tokens of their sequence, and none sees a later key
  bool has_scale;  // without one, 1 / sqrt(size)
  double scale;
  int64_t window;           // unless it is 0, a query sees only that many of the latest keys, itself included
  double softcap;           // unless it is 0, scores become softcap * tanh(score / softcap)
  const tycho_array *mask;  // broadcasts to {..., heads, queries, keys}: bool keeps, a float is added
  const tycho_array *sinks;  // {heads}: one more logit for each head, which has no value
  // Integers {..., pages}: each sequence's pages in `k` and `v`, which are {pages, page_size, kv_heads,
  // size}.
  const tycho_array *pages;
  // Integers {sequences}: `q` is {queries, heads, size}, and its sequences start at these rows. So do those
  // of `k` and `v`, if they have three axes too. Otherwise one more entry may say where the last sequence
  // ends.
  const tycho_array *offsets;
} tycho_attention_options;

// softmax(scale * q k) v for each head. `q` is {..., queries, heads, size}; `k` and `v` are
// {..., keys, kv_heads, size}, where neighbouring heads share a KV head. The size is at most 256.
TYCHO_API tycho_status tycho_array_attention(tycho_stream *stream, tycho_array **out, const tycho_array *q,
                                             const tycho_array *k, const tycho_array *v,
                                             const tycho_attention_options *options);

typedef struct tycho_penalize_options {
  const tycho_array *length;  // integers: how many of each row's tokens count. The device reads them
  int64_t start;              // the tokens before it are the prompt, which `presence` and `frequency` spare
  double repetition;          // divides a positive logit and multiplies a negative one; 0 stands for 1
  double presence;            // is subtracted once
  double frequency;           // is subtracted for each time that the token occurs
  int64_t ngram;              // a token that would repeat a run of this length gets -infinity; 0 bans none
  // An array that broadcasts to {...} replaces the number of its name, and gives each row its own.
  struct {
    const tycho_array *start, *repetition, *presence, *frequency, *ngram;
  } each;
} tycho_penalize_options;

// Lowers those of `logits`, which is {..., choices}, whose positions are among `tokens`, which is
// {..., tokens}. Tokens that are no such position are ignored.
TYCHO_API tycho_status tycho_array_penalize(tycho_stream *stream, tycho_array **out,
                                            const tycho_array *logits, const tycho_array *tokens,
                                            const tycho_penalize_options *options);

typedef struct tycho_sample_options {
  double temperature;  // 0 takes the largest, and so do NULL options
  int64_t top_k;       // 0 keeps all
  bool has_top_p;
  double top_p;
  uint64_t seed;
  // Integers that broadcast to the result. The device reads them, and each value gives another draw.
  const tycho_array *counter;
  double min_p;  // keeps the logits that have this share of the highest probability
  // An array that broadcasts to the result replaces the number of its name, and gives each row its own. A row
  // with its own seed draws as it would alone.
  struct {
    const tycho_array *temperature, *top_k, *top_p, *min_p, *seed;
  } each;
} tycho_sample_options;

// Draws an int64 position along the last axis, from softmax(logits / temperature) over the `top_k` largest
// and, of those, the fewest that hold `top_p` of the probability.
TYCHO_API tycho_status tycho_array_sample(tycho_stream *stream, tycho_array **out, const tycho_array *logits,
                                          const tycho_sample_options *options);

#endif
