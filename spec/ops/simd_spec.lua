-- The other specs see only the best vector instructions that the processor has.
local child = require("spec.support.child")
local shell = require("spec.support.shell")

describe("the CPU's elementwise functions, casts, products and attention", function()
  for _, level in ipairs({ "baseline", "avx2" }) do
    it("are right with TYCHO_CPU_SIMD=" .. level, function()
      local counts = os.tmpname()
      local output = child.output([[
        arg = {
          [0] = "busted", "spec/ops/elementwise_values_spec.lua", "spec/ops/cast_spec.lua",
          "spec/gemm/packed_spec.lua", "spec/ops/attention_cpu_spec.lua",
          "spec/quantized/pack_spec.lua", "spec/quantized/product_spec.lua",
          "spec/invariance/attention_spec.lua", "spec/invariance/products_spec.lua",
        }
        require("busted.runner")({ standalone = false })
      ]], { TYCHO_DEVICE = "cpu", TYCHO_CPU_SIMD = level, TYCHO_TEST_COUNTS = counts })
      local text = shell.read(counts)
      os.remove(counts)
      assert(text:find("^[1-9]%d* 0 0"), output)
    end)
  end
end)
