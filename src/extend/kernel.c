// Making a kernel: from its source to a module, with the signature checked on the way.
#include "extend/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "base/status.h"
#include "extend/token.h"

static tycho_status read_signature(Signature *signature, const char *text) {
  TRY(signature_parse(signature, text));
  if (signature->result.passing != PASS_NOTHING)
    return FAIL(ARGUMENT, "a kernel's signature must return void");
  if (!signature->has_stream) return TYCHO_OK;
  return FAIL(ARGUMENT, "a kernel has no stream parameter; the stream is an option of its launch");
}

static tycho_status obtain_image(KernelImage **image, tycho_kernel *kernel,
                                 const tycho_kernel_config *config) {
  static const char *const NONE[] = {NULL};
  const Backend *compiler = gpu_backend();
  if (!compiler) return FAIL(UNSUPPORTED, "this build has no CUDA backend, and so no compiler for kernels");
  char arch[16];
  compiler->kernel_arch(kernel->device->backend == compiler ? kernel->device->index : -1, arch, sizeof arch);
  KernelSource source = {.config = *config};
  source.config.source += byte_order_mark_size(config->source);
  if (!config->arch) source.config.arch = arch;
  if (!config->include) source.config.include = NONE;
  if (!config->flags) source.config.flags = NONE;
  for (size_t i = 0; i < kernel->signature.count; i++)
    source.dtypes |= 1U << kernel->signature.parameters[i].dtype;
  return compiler->kernel_compile(image, &kernel->was_cached, &source);
}

// A type that Tycho does not know, such as an enum or what `float4*` points to, is taken on trust, and
// passed by value as an integer of its size.
static bool agrees(const Parameter *declared, const KernelParameter *real) {
  if ((declared->passing == PASS_POINTER) != real->is_pointer) return false;
  if (declared->dtype && real->dtype) return declared->dtype == real->dtype;
  return real->is_pointer ||
         (!tycho_dtype_is_float(declared->dtype) && dtype_size(declared->dtype) == real->size);
}

static tycho_status refuse_parameter(const Parameter *declared, const KernelParameter *real) {
  char type[48] = "another type";
  if (!real->is_pointer) (void)snprintf(type, sizeof type, "a type of %u bytes", real->size);
  return FAIL(ARGUMENT, "the signature has %s, but there the kernel takes %s%s", declared->label,
              real->is_pointer ? "a pointer to " : "", real->dtype ? tycho_dtype_name(real->dtype) : type);
}

static tycho_status match_signature(Signature *signature, const KernelImage *image) {
  if (signature->count != image->parameter_count) {
    return FAIL(ARGUMENT, "the signature has %zu parameters, but the kernel has %zu", signature->count,
                (size_t)image->parameter_count);
  }
  for (size_t i = 0; i < signature->count; i++) {
    Parameter *declared = &signature->parameters[i];
    const KernelParameter *real = &image->parameters[i];
    if (!agrees(declared, real)) return refuse_parameter(declared, real);
    if (real->is_pointer && declared->is_const && !real->is_const)
      return FAIL(ARGUMENT, "the signature has %s, but the kernel's is not const, so it may write there",
                  declared->label);
    if (real->is_pointer && real->size > declared->alignment) declared->alignment = real->size;
  }
  return TYCHO_OK;
}

static void unload(void *module) {
  gpu_backend()->kernel_unload(module);
}

static tycho_status load(tycho_kernel *kernel, const KernelImage *image) {
  tycho_device *device = kernel->device;
  kernel->limits = (KernelLimits){1024, SIZE_MAX};
  if (device->backend->kernel_load)
    TRY(device->backend->kernel_load(&kernel->module, &kernel->limits, device->index, image));
  TRY(token_create(&kernel->token, kernel, device, kernel->module ? unload : NULL, kernel->module));
  kernel->code = token_access(kernel->token, false);
  return TYCHO_OK;
}

static tycho_status build(tycho_kernel *kernel, KernelImage **image, const tycho_kernel_config *config) {
  TRY(read_signature(&kernel->signature, config->signature));
  if (!kernel->device) TRY(tycho_device_find(&kernel->device, NULL));
  TRY(obtain_image(image, kernel, config));
  TRY(match_signature(&kernel->signature, *image));
  kernel->name = strdup(config->name);
  kernel->log = strdup(kernel_image_at(*image, (*image)->log_at));
  if (!kernel->name || !kernel->log) return OUT_OF_HOST_MEMORY();
  return load(kernel, *image);
}

tycho_status tycho_kernel_create(tycho_kernel **kernel, const tycho_kernel_config *config) {
  REQUIRE(kernel);
  REQUIRE(config);
  REQUIRE(config->source);
  REQUIRE(config->name);
  REQUIRE(config->signature);
  tycho_kernel *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_kernel){.references = 1, .device = config->device};
  KernelImage *image = NULL;
  tycho_status status = build(result, &image, config);
  free(image);
  if (status) {
    tycho_kernel_release(result);
  } else {
    *kernel = result;
  }
  return status;
}

tycho_kernel *tycho_kernel_retain(tycho_kernel *kernel) {
  references_add(&kernel->references);
  return kernel;
}

void tycho_kernel_release(tycho_kernel *kernel) {
  if (!kernel || !references_drop(&kernel->references)) return;
  tycho_array_release(kernel->token);
  free(kernel->signature.parameters);
  free(kernel->name);
  free(kernel->log);
  free(kernel);
}

tycho_device *tycho_kernel_device(const tycho_kernel *kernel) {
  return kernel->device;
}

const char *tycho_kernel_name(const tycho_kernel *kernel) {
  return kernel->name;
}

const char *tycho_kernel_log(const tycho_kernel *kernel) {
  return kernel->log;
}

bool tycho_kernel_was_cached(const tycho_kernel *kernel) {
  return kernel->was_cached;
}
