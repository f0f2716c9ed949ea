// A library calls other libraries through a table of addresses, which its relocations describe. Changing that
// table tests the very libraries that are shipped, and leaves the sanitizers' allocator in place.
#include "imports.h"

#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct Redirection {
  const char *name;
  AnyFunction replacement;
  int count;
} Redirection;

enum { MAX_SLOTS = 64 };
static uintptr_t slots[MAX_SLOTS];  // the entries that were changed
static int slot_count;

static void *to_pointer(uintptr_t address) {
  return (void *)address;  // NOLINT(performance-no-int-to-ptr): ELF holds addresses as integers
}

// The loader has already added the library's base to the entries that are addresses.
static uintptr_t dynamic_entry(const struct dl_phdr_info *library, Elf64_Sxword tag) {
  for (int i = 0; i < library->dlpi_phnum; i++) {
    if (library->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const Elf64_Dyn *entry = to_pointer(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
    return entry->d_un.d_val;
  }
  return 0;
}

static void redirect_among(const struct dl_phdr_info *library, Redirection *redirection, Elf64_Sxword list,
                           Elf64_Sxword size) {
  const Elf64_Sym *symbols = to_pointer(dynamic_entry(library, DT_SYMTAB));
  const char *names = to_pointer(dynamic_entry(library, DT_STRTAB));
  const Elf64_Rela *relocations = to_pointer(dynamic_entry(library, list));
  uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
  for (size_t i = 0, count = dynamic_entry(library, size) / sizeof *relocations; i < count; i++) {
    if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, redirection->name) != 0) continue;
    uintptr_t slot = library->dlpi_addr + relocations[i].r_offset;
    if (slot_count == MAX_SLOTS || mprotect(to_pointer(slot / page * page), page, PROT_READ | PROT_WRITE))
      abort();
    slots[slot_count++] = slot;
    *(AnyFunction *)to_pointer(slot) = redirection->replacement;
    redirection->count++;
  }
}

static int redirect_in(struct dl_phdr_info *library, size_t size, void *redirection) {
  const char *file = strrchr(library->dlpi_name, '/');
  if (!file || (strncmp(file, "/libtycho", strlen("/libtycho")) != 0 && strcmp(file, "/tokenizer.so") != 0))
    return 0;
  redirect_among(library, redirection, DT_RELA, DT_RELASZ);
  redirect_among(library, redirection, DT_JMPREL, DT_PLTRELSZ);
  return 0;
}

int imports_redirect(const char *name, AnyFunction replacement) {
  Redirection redirection = {name, replacement, 0};
  dl_iterate_phdr(redirect_in, &redirection);
  return redirection.count;
}

// CUDA's runtime is linked into libtycho, and shares its table. It calls through stubs, whereas Tycho is
// compiled with -fno-plt and reads the table in the call itself. That misses Tycho's few tail calls.
bool imports_called_by_tycho(const void *return_address) {
#if !defined(WITH_CUDA)
  return true;
#elif defined(__x86_64__)
  const uint8_t *call = (const uint8_t *)return_address - 6;  // call *offset(%rip)
  int32_t offset = 0;
  memcpy(&offset, call + 2, sizeof offset);
  for (int i = 0; call[0] == 0xFF && call[1] == 0x15 && i < slot_count; i++) {
    if (slots[i] == (uintptr_t)return_address + (uintptr_t)(intptr_t)offset) return true;
  }
  return false;
#else
  const uint32_t *call = (const uint32_t *)return_address - 1;  // AArch64's blr
  return (*call & 0xFFFFFC1F) == 0xD63F0000;
#endif
}
