-- Writes a model of random weights as GGUF, for timing Tycho and llama.cpp on the same file. It needs only LuaJIT.
--
--   luajit bench/random_gguf.lua bench/shapes/Llama-3.1-8B Q4_K_M OUT.gguf [LAYERS]
package.path = (arg[0]:match("^(.*)/") or ".") .. "/?.lua;" .. package.path

assert(arg[3], "usage: luajit bench/random_gguf.lua SHAPE_FOLDER MIX OUT.gguf [LAYERS]")
require("gguf.random")(arg[1], arg[2], arg[3], tonumber(arg[4]))
