---@meta _

---@class tycho.Api
local tycho = {}

---@class tycho.DeviceArray
local DeviceArray = {}

--- Keeps the descriptors and algorithm of `out = activation(alpha * op(a) * op(b) + beta * c + bias)`.
---@class tycho.GemmPlan
---@field device tycho.Device
local GemmPlan = {}

---@alias tycho.GemmDtype "float64"|"float32"|"float16"|"bfloat16"|"float8_e4m3"|"float8_e5m2"|"int8"

--- What a product does besides multiplying.
---@class tycho.GemmOptions
---@field out_dtype? tycho.GemmDtype|"int32" default: float32 for float8, int32 for int8, else that of the operands
---@field compute? "float64"|"float32"|"tf32"|"int32" default: float64 for float64, int32 for int8, otherwise float32
---@field activation? "relu"|"gelu_tanh"
---@field trans_a? boolean `a` is given as {k, m}
---@field trans_b? boolean `b` is given as {n, k}

---@class tycho.GemmConfig: tycho.GemmOptions, tycho.Place
---@field m integer the rows of the output
---@field n integer the columns of the output
---@field k integer the length of each sum
---@field batch? integer makes the output {batch, m, n}
---@field dtype? tycho.GemmDtype of `a` and `b`; default: float32
---@field b_dtype? tycho.GemmDtype of `b`, where one float8 type meets the other; default: `dtype`
---@field bias? boolean every run adds a bias

--- What can change from run to run.
---@class tycho.GemmTerms: tycho.OperationOptions
---@field bias? tycho.DeviceArray a vector as long as the output's last axis
---@field c? tycho.DeviceArray broadcast to the output's shape; may be `out`
---@field alpha? number default: 1
---@field beta? number default: 1; needs `c`
---@field scale_a? number|tycho.DeviceArray float8 only: multiplies `a`. An array has one float32, read on the device
---@field scale_b? number|tycho.DeviceArray the same for `b`
---@field scale_out? number|tycho.DeviceArray the same for a float8 result, before it is rounded

---@class tycho.MatmulOptions: tycho.GemmOptions, tycho.GemmTerms

---@class tycho.GemmAlgorithm
---@field id? integer for `set_algorithm`; nil for one that is not among the plan's `algorithms`
---@field name string
---@field workspace integer bytes
---@field time_ms? number what `autotune` measured

--- The plan's configuration with its defaults filled in, and what runs it.
---@class tycho.GemmInfo: tycho.GemmConfig
---@field library string
---@field algorithm tycho.GemmAlgorithm of the latest run; before one, for aligned row-major operands
---@field fused boolean the library's kernel computes the whole formula
---@field tuned boolean the choice of algorithm comes from `autotune` or `load_tuning`
---@field heuristic_queries integer how often the library was asked to choose an algorithm

--- A plan for products of one size.
---@param config tycho.GemmConfig
---@param place? tycho.Place
---@return tycho.GemmPlan
function tycho.GemmPlan(config, place) end

--- Queues the product.
---@param a tycho.DeviceArray
---@param b tycho.DeviceArray|tycho.QuantizedArray
---@param terms? tycho.GemmTerms
---@return tycho.DeviceArray out
function GemmPlan:run(a, b, terms) end

--- A Graph of that one run: the cheapest way to repeat it.
---@param a tycho.DeviceArray
---@param b tycho.DeviceArray|tycho.QuantizedArray
---@param terms? tycho.GemmTerms
---@return tycho.Graph graph
---@return tycho.DeviceArray out
function GemmPlan:bind(a, b, terms) end

--- What the plan computes, and how.
---@return tycho.GemmInfo
function GemmPlan:info() end

--- The candidates for aligned row-major operands, the default first.
---@return tycho.GemmAlgorithm[]
function GemmPlan:algorithms() end

--- Runs that candidate on every layout that it supports.
---@param id integer? nil: the library chooses again
---@return tycho.GemmPlan self
function GemmPlan:set_algorithm(id) end

--- Times the candidates, and keeps the default unless another is clearly faster. Blocks.
---@param options? tycho.Stream|{ stream: tycho.Stream? }
---@return tycho.GemmPlan self
function GemmPlan:autotune(options) end

--- Adds the plan's algorithm to a tuning file, or replaces its entry there. Blocks.
---@param path string
---@return tycho.GemmPlan self
function GemmPlan:save_tuning(path) end

--- Takes the algorithm that a tuning file has for this product, device and library.
---@param path string
---@param options? { quiet: boolean? } `quiet`: never write the notice to stderr
---@return boolean loaded
---@return string? notice why nothing was loaded
function GemmPlan:load_tuning(path, options) end

--- Closes the handle. Queued runs are not affected.
function GemmPlan:free() end

--- NumPy's matmul, through a bounded cache of plans.
---@param a tycho.DeviceArray
---@param b tycho.DeviceArray|tycho.QuantizedArray
---@param options? tycho.MatmulOptions
---@return tycho.DeviceArray out
function tycho.matmul(a, b, options) end
DeviceArray.matmul = tycho.matmul
