-- The activation functions by their names in transformers, except for the two with weights: prelu and xielu.
local tycho = require("tycho")

---@alias tycho.Activation fun(x: tycho.Array): tycho.Array

--- For a formula of several steps, so that a half type is rounded only once.
---@param formula tycho.Activation
---@return tycho.Activation
local function in_float32(formula)
  return function(x)
    return tycho.scope(function()
      return x.dtype == "float32" and formula(x) or formula(x:cast("float32")):cast(x.dtype)
    end)
  end
end

---@type table<string, tycho.Activation>
return {
  gelu = tycho.gelu,
  gelu_10 = in_float32(function(x)
    return x:gelu():clamp(-10, 10)
  end),
  gelu_accurate = tycho.gelu_tanh,
  gelu_fast = tycho.gelu_tanh,
  gelu_new = tycho.gelu_tanh,
  gelu_python = tycho.gelu,
  gelu_python_tanh = tycho.gelu_tanh,
  gelu_pytorch_tanh = tycho.gelu_tanh,
  hardswish = in_float32(function(x)
    return x * (x + 3):clamp(0, 6) / 6
  end),
  -- The distribution function of a normal variable with mean sqrt(1/2) and variance 1/(4 pi).
  laplace = in_float32(function(x)
    return (((x - 0.707107) / (0.282095 * math.sqrt(2))):erf() + 1) / 2
  end),
  leaky_relu = in_float32(function(x)
    return x:maximum(0.01 * x)
  end),
  linear = tycho.clone,
  mish = in_float32(function(x)
    return x * x:softplus():tanh()
  end),
  quick_gelu = in_float32(function(x)
    return x * (1.702 * x):sigmoid()
  end),
  relu = tycho.relu,
  relu2 = function(x)
    return x:relu() ^ 2
  end,
  relu6 = function(x)
    return x:clamp(0, 6)
  end,
  sigmoid = tycho.sigmoid,
  silu = tycho.silu,
  sqrtsoftplus = in_float32(function(x)
    return x:softplus():sqrt()
  end),
  swish = tycho.silu,
  tanh = tycho.tanh,
}
