// From the Unicode Character Database 18.0. A range may also hold characters that no normal form touches.
#include "tokenizer/text/late_characters.h"

#include <stdlib.h>

typedef struct CharacterRange {
  int32_t first, last;
} CharacterRange;

static const CharacterRange LATE[] = {
    {0x00558, 0x00558}, {0x0058B, 0x0058C}, {0x005C8, 0x005C9}, {0x007FD, 0x007FD}, {0x00897, 0x008D3},
    {0x009FE, 0x009FE}, {0x00C3C, 0x00C3C}, {0x00D3B, 0x00D3C}, {0x00EBA, 0x00EBA}, {0x01715, 0x01715},
    {0x01ABF, 0x01AF0}, {0x01DF6, 0x01DFA}, {0x0209D, 0x0209F}, {0x032FF, 0x032FF}, {0x0A7F1, 0x0A7F4},
    {0x0A82C, 0x0A82C}, {0x0AB69, 0x0AB69}, {0x105C9, 0x107BF}, {0x10D24, 0x10F85}, {0x11070, 0x11070},
    {0x1133B, 0x1133B}, {0x11382, 0x113D0}, {0x1145E, 0x1145E}, {0x11839, 0x11A99}, {0x11D42, 0x11F42},
    {0x1611E, 0x1612F}, {0x16D63, 0x16FF1}, {0x1B123, 0x1B126}, {0x1CCD6, 0x1CCF9}, {0x1D127, 0x1D128},
    {0x1D250, 0x1D281}, {0x1D6A6, 0x1D6A6}, {0x1DF95, 0x1DFFF}, {0x1E030, 0x1E6F5}, {0x1F16C, 0x1F16C},
    {0x1FBF0, 0x1FBF9},
};

static int compare_with_range(const void *key, const void *entry) {
  int32_t character = *(const int32_t *)key;
  const CharacterRange *range = entry;
  return (character > range->last) - (character < range->first);
}

bool is_late_character(int32_t character) {
  return character >= LATE[0].first &&
         bsearch(&character, LATE, sizeof LATE / sizeof *LATE, sizeof *LATE, compare_with_range);
}
