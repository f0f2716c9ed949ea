// Finding a function in a library, and describing it to libffi.
#include "extend/foreign.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"

// NULL for a type that C cannot pass by value.
static ffi_type *ffi_type_of(const Parameter *parameter) {
  static ffi_type *const SCALARS[] = {
      [TYCHO_FLOAT64] = &ffi_type_double, [TYCHO_FLOAT32] = &ffi_type_float,
      [TYCHO_INT8] = &ffi_type_sint8,     [TYCHO_INT16] = &ffi_type_sint16,
      [TYCHO_INT32] = &ffi_type_sint32,   [TYCHO_INT64] = &ffi_type_sint64,
      [TYCHO_UINT8] = &ffi_type_uint8,    [TYCHO_UINT16] = &ffi_type_uint16,
      [TYCHO_UINT32] = &ffi_type_uint32,  [TYCHO_UINT64] = &ffi_type_uint64,
      [TYCHO_BOOL] = &ffi_type_uint8,
  };
  if (parameter->passing == PASS_SCALAR) return SCALARS[parameter->dtype];
  return parameter->passing == PASS_NOTHING ? &ffi_type_void : &ffi_type_pointer;
}

static tycho_status classify_result(tycho_value_kind *kind, const Parameter *result) {
  if (result->passing == PASS_NOTHING) {
    *kind = TYCHO_VALUE_NONE;
  } else if (result->passing == PASS_SCALAR && ffi_type_of(result)) {
    *kind = result->dtype == TYCHO_BOOL ? TYCHO_VALUE_BOOL : TYCHO_VALUE_SCALAR;
  } else if (result->passing == PASS_POINTER && !result->dtype) {
    *kind = TYCHO_VALUE_STATE;
  } else if (result->passing == PASS_POINTER && result->dtype == TYCHO_INT8) {
    *kind = TYCHO_VALUE_STRING;
  } else {
    return FAIL(UNSUPPORTED, "the result must be void, bool, an integer, float, double, char* or void*");
  }
  return TYCHO_OK;
}

static tycho_status describe(tycho_foreign *foreign, const tycho_foreign_config *config) {
  Signature *signature = &foreign->signature;
  TRY(signature_parse(signature, config->signature));
  TRY(classify_result(&foreign->result_kind, &signature->result));
  if (config->destructor && foreign->result_kind != TYCHO_VALUE_STATE)
    return FAIL(ARGUMENT, "only a function that returns void* can have a destructor");
  for (size_t i = 0; i < signature->count; i++) {
    foreign->types[i] = ffi_type_of(&signature->parameters[i]);
    if (foreign->types[i]) continue;
    return FAIL(UNSUPPORTED, "%s: a C function takes that type only behind a pointer",
                signature->parameters[i].label);
  }
  ffi_status status = ffi_prep_cif(&foreign->interface, FFI_DEFAULT_ABI, (unsigned)signature->count,
                                   ffi_type_of(&signature->result), foreign->types);
  return status == FFI_OK ? TYCHO_OK : FAIL(UNSUPPORTED, "libffi refuses the signature");
}

static tycho_status find_function(void *pointer, void *library, const char *path, const char *name) {
  void *address = *(void **)pointer = dlsym(library, name);
  if (!address) {
    return FAIL(ARGUMENT, "%.400s has no function '%.200s'; C++ must declare it extern \"C\"",
                path ? path : "the program", name);
  }
  Dl_info unused;
  const ElfW(Sym) *symbol = NULL;
  bool is_data = dladdr1(address, &unused, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
                 ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
  return is_data ? FAIL(ARGUMENT, "'%.200s' is a variable, not a function", name) : TYCHO_OK;
}

// Queued work and destructors run the library's code at times that nobody tracks, so it is never unloaded.
static tycho_status resolve(tycho_foreign *foreign, const tycho_foreign_config *config) {
  void *library = dlopen(config->library, RTLD_NOW | RTLD_NODELETE);
  if (!library) return FAIL(IO, "cannot load the library: %s", dlerror());
  tycho_status status = find_function(&foreign->function, library, config->library, config->name);
  if (!status && config->destructor)
    status = find_function(&foreign->destructor, library, config->library, config->destructor);
  dlclose(library);
  return status;
}

tycho_status tycho_foreign_create(tycho_foreign **foreign, const tycho_foreign_config *config) {
  REQUIRE(foreign);
  REQUIRE(config);
  REQUIRE(config->name);
  REQUIRE(config->signature);
  size_t name_size = strlen(config->name) + 1;
  tycho_foreign *result = malloc(sizeof *result + name_size);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_foreign){.references = 1};
  memcpy(result->name, config->name, name_size);
  tycho_status status = describe(result, config);
  if (!status) status = resolve(result, config);
  if (status) {
    tycho_foreign_release(result);
  } else {
    *foreign = result;
  }
  return status;
}

tycho_foreign *tycho_foreign_retain(tycho_foreign *foreign) {
  references_add(&foreign->references);
  return foreign;
}

void tycho_foreign_release(tycho_foreign *foreign) {
  if (!foreign || !references_drop(&foreign->references)) return;
  free(foreign->signature.parameters);
  free(foreign);
}

tycho_value_kind tycho_foreign_result_kind(const tycho_foreign *foreign) {
  return foreign->result_kind;
}
