-- Estimates of the seconds that slow files take on a GPU. scripts/test starts them first, and spreads the specs of
-- the slowest over several processes. Its output gives the time of each file that takes a second or more.
return {
  ["spec/misuse/sweeps_spec.lua"] = 150,
  ["spec/examples/models_spec.lua"] = 24,
  ["spec/examples/classify_spec.lua"] = 24,
  ["spec/examples/short_spec.lua"] = 24,
  ["spec/extend/cache_spec.lua"] = 24,
  ["spec/process/stdout_spec.lua"] = 24,
  ["spec/streams/random_program_spec.lua"] = 24,
  ["spec/docs/installed_spec.lua"] = 12,
  ["spec/docs/lua_examples_spec.lua"] = 12,
  ["spec/extend/compile_spec.lua"] = 10,
  ["spec/extend/launch_spec.lua"] = 10,
  ["spec/process/interrupt_spec.lua"] = 10,
  ["spec/examples/sweep_spec.lua"] = 8,
  ["spec/misuse/midway_spec.lua"] = 8,
  ["spec/process/full_disk_spec.lua"] = 8,
  ["spec/process/signal_spec.lua"] = 8,
  ["spec/runtime/process_spec.lua"] = 8,
  ["spec/embed/example_spec.lua"] = 5,
  ["spec/gemm/repeatable_spec.lua"] = 5,
  ["spec/runtime/fault_spec.lua"] = 5,
}
