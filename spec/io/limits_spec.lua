-- Input past a limit is refused within a cap on memory and processor time, which following it would break.
local files = require("spec.io.files")
local shell = require("spec.support.shell")
local zips = require("spec.io.zips")

local MiB, GiB = 2 ^ 20, 2 ^ 30

-- Sanitizers and the CUDA driver reserve terabytes of addresses. So the child uses the CPU, and ASan caps itself.
local CAN_CAP_ADDRESSES = not os.getenv("ASAN_OPTIONS") and (os.getenv("TYCHO_TEST_WRAPPER") or "") == ""

local CHILD = [[
local ffi, tycho = require("ffi"), require("tycho")
local readers = {
  load = tycho.load,
  config = require("tycho.core").read_json,
  tokenizer = require("tycho.tokenizer").load,
  tuning = function(path) return tycho.GemmPlan({ m = 1, n = 1, k = 1 }):load_tuning(path) end,
  signature = function(path) return tycho.foreign({ name = "abs", signature = io.open(path):read("*a") }) end,
}
tycho.zeros(1):item()
ffi.cdef("int setrlimit(int resource, const uint64_t *limits);")
local RLIMIT_CPU, RLIMIT_AS, room = 0, 9, tonumber(arg[1])
local mapped = io.open("/proc/self/status"):read("*a"):match("VmSize:%s*(%d+)") * 1024
assert(ffi.C.setrlimit(RLIMIT_CPU, ffi.new("uint64_t[2]", math.ceil(os.clock()) + 3)) == 0)
assert(room == 0 or ffi.C.setrlimit(RLIMIT_AS, ffi.new("uint64_t[2]", mapped + room)) == 0)
io.stdout:setvbuf("line")
for i = 2, #arg, 2 do
  print(select(2, pcall(readers[ arg[i] ], arg[i + 1])))
end
]]

-- Each case is { reader, path, kind, cause }. They share one child, with `room` bytes more than it starts with.
local function refused_within(room, cases)
  local words = { files.write("child.lua", CHILD), CAN_CAP_ADDRESSES and room or 0 }
  for _, case in ipairs(cases) do
    words[#words + 1] = case[1] .. " " .. shell.quote(case[2])
  end
  -- A thread of OpenBLAS that starts late would retry its buffer's allocation for ever, and a thread's own
  -- malloc arena would reserve 64 MiB of the room.
  local environment = "TYCHO_DEVICE=cpu OPENBLAS_NUM_THREADS=1 MALLOC_ARENA_MAX=1 "
    .. 'ASAN_OPTIONS="$ASAN_OPTIONS:hard_rss_limit_mb=512:max_allocation_size_mb=64"'
  local lines = shell.output(environment .. " luajit " .. table.concat(words, " ")):gmatch("[^\n]+")
  for _, case in ipairs(cases) do
    local message = lines()
    assert.matches("tycho: " .. case[3] .. ": ", message, 1, true)
    assert.matches(case[4], message, 1, true)
  end
end

local count = 0

-- Gives a scratch file a name of its own, and with a size, a hole up to that.
local function kept(path, size)
  count = count + 1
  local new = files.scratch(count .. path:match("%.%w+$"))
  assert(os.rename(path, new))
  if size then
    shell.output(("truncate -s %d %s"):format(size, shell.quote(new)))
  end
  return new
end

local function json(text, size)
  return kept(files.write("made.json", text), size)
end

local function npy_header(shape)
  return ("{'descr': '|u1', 'fortran_order': False, 'shape': %s}"):format(shape)
end

local function long_npy(header)
  return kept(files.write("made.npy", "\147NUMPY\2\0", files.little_endian(#header, 4), header))
end

local function one_tensor(shape, nbytes, size)
  local header = "{" .. files.tensor("x", "U8", shape, 0, nbytes) .. "}"
  return kept(files.safetensors(header), size and 8 + #header + size)
end

-- Its member unpacks to a gibibyte after `start`, whatever the directory says.
local function bomb(start, size, ...)
  return kept(zips.write({ "x.npy", zips.bomb(start, GiB), method = 8, crc = 0, size = size }, ...))
end

local function list(length, item)
  local items = {}
  for i = 1, length do
    items[i] = type(item) == "string" and item or item(i)
  end
  return table.concat(items, ",")
end

describe("under a cap on memory and time", function()
  after_each(files.clean_up)

  it("refuses a header or a file that is too long", function()
    local length = files.little_endian(4 * GiB - 1, 4)
    local cases = {
      { "load", kept(files.write("x.npy", "\147NUMPY\2\0", length), 5 * GiB), "io", "the limit is 1048576" },
      { "load", kept(files.write("x.safetensors", length, "\0\0\0\0{"), 5 * GiB), "io", "the limit is 100000000" },
      { "load", bomb("\147NUMPY\2\0" .. files.little_endian(GiB - 12, 4) .. " ", GiB), "io", "the limit is 1048576" },
    }
    local long = json('{"a": "' .. ("a"):rep(300), 100000001)
    for _, reader in ipairs({ "load", "config", "tokenizer", "tuning" }) do
      cases[#cases + 1] = { reader, long, "io", "has 100000001 bytes, and the limit is 100000000" }
    end
    refused_within(64 * MiB, cases)
  end)

  it("refuses deep nesting and many dimensions", function()
    local cases = {
      { "load", long_npy(npy_header(("("):rep(1e6))), "io", "expected a dimension" },
      { "load", long_npy("{'descr': " .. ("["):rep(1e6)), "io", "structured dtype" },
      { "load", long_npy(npy_header("(" .. ("1,"):rep(5e5) .. ")")), "io", "more than 8 dimensions" },
      { "load", one_tensor(list(1e5, "1"), 1, 1), "io", "100000 dimensions, and an array has at most 8" },
      { "load", kept(files.safetensors('{"a":' .. ("["):rep(1e7))), "io", "maximum parsing depth" },
      { "signature", json("int" .. ("("):rep(1e7)), "argument", "needs a number type" },
      { "signature", json("int(int" .. ("*"):rep(1e7)), "argument", "a pointer to a pointer" },
      { "signature", json("int(" .. ("int,"):rep(2e6)), "unsupported", "at most 64 parameters" },
    }
    for _, depth in ipairs({ 2048, 5e4 }) do
      local deep = json('{"a":' .. ("["):rep(depth) .. ("]"):rep(depth) .. "}")
      for _, reader in ipairs({ "load", "config", "tokenizer", "tuning" }) do
        cases[#cases + 1] = { reader, deep, "io", "maximum parsing depth" }
      end
    end
    refused_within(64 * MiB, cases)
  end)

  it("refuses files that promise more than they hold, or unpack to more than they promise", function()
    local huge, small = zips.npy_of(GiB), zips.npy_of(16)
    local shard = kept(files.safetensors("{" .. list(3000, function(i)
      return files.tensor(i, "U8", 0, 0, 0)
    end) .. "}")):match("[^/]+$")
    local aliases = json('{"weight_map":{' .. list(1500, function(i)
      return ('"%d":"%s%s"'):format(i, ("./"):rep(i), shard)
    end) .. "}}")
    local overlapping = { "y.npy", "", at = 0, method = 8, packed = #zips.bomb(huge, GiB), size = #huge + GiB }
    refused_within(64 * MiB, {
      { "load", long_npy(npy_header("(4000000, 1000000)")), "io", "needs 4000000000000 bytes, and 0 are there" },
      { "load", one_tensor("4000000,1000000", 4e12), "io", "the file is truncated" },
      { "load", one_tensor("4294967296,4294967296", 0), "io", "under 2^53 bytes" },
      { "load", kept(zips.write({ "x.npy", huge, method = 8, size = GiB })), "io", "more than the file can hold" },
      { "load", bomb(huge, #huge + GiB, overlapping), "io", "more than the file can hold" },
      { "load", bomb(small, #small + GiB), "io", "bytes after its data" },
      { "load", bomb(small, #small + 16), "io", "longer than the archive's directory says" },
      { "load", aliases, "io", "it is the same file as the shard" },
    })
  end)

  it("refuses a tokenizer that would be far larger than its file", function()
    local BYTE_LEVEL = '{"type":"ByteLevel"}'
    local function tokenizer(members)
      local valid = '"decoder":%s,"pre_tokenizer":%s,"model":{"vocab":{},"merges":[]}'
      return json(("{%s,%s}"):format(valid:format(BYTE_LEVEL, BYTE_LEVEL), members))
    end
    local function steps(text)
      return tokenizer(('"pre_tokenizer":{"type":"Sequence","pretokenizers":[%s,%s]}'):format(text, BYTE_LEVEL))
    end
    local split = '{"type":"Split","behavior":"Isolated","pattern":{"Regex":"%s"}}'
    local template = '"post_processor":{"type":"TemplateProcessing","single":[%s],"special_tokens":{"s":{"ids":[%s]}}}'
    local long_template = template:format(list(2e4, '{"SpecialToken":{"id":"s"}}'), list(2e4, "0"))
    refused_within(64 * MiB, {
      { "tokenizer", tokenizer('"model":{"vocab":{"a":4000000000},"merges":[]}'), "unsupported", "at most 4194303" },
      { "tokenizer", tokenizer(long_template), "unsupported", "at most 1024 ids" },
      { "tokenizer", steps(list(2e4, split:format("\\\\p{L}"))), "unsupported", "at most 128 steps" },
      { "tokenizer", steps(split:format(("\\\\p{L}"):rep(1e6))), "unsupported", "the limit is 16384" },
      { "tokenizer", steps(split:format(("("):rep(8000) .. (")"):rep(8000))), "unsupported", "too deeply nested" },
    })
  end)

  it("gives a memory error for a file within the limits that does not fit", function()
    if not CAN_CAP_ADDRESSES then
      return pending("a sanitizer cannot run under a cap on addresses")
    end
    local huge, text = zips.npy_of(GiB), '{"a":"' .. ("x"):rep(12 * MiB) .. '"}'
    local cases = {
      { "load", bomb(huge, #huge + GiB), "memory", "cannot allocate 1073741824 bytes" },
      { "load", one_tensor(4 * GiB, 4 * GiB, 4 * GiB), "memory", "cannot allocate 4294967296 bytes" },
      { "load", kept(files.safetensors(text)), "memory", "the host is out of memory" },
    }
    for _, path in ipairs({ json(text), json('{"a":[' .. ("{},"):rep(1e6) .. "{}]}") }) do
      for _, reader in ipairs({ "load", "config", "tokenizer", "tuning" }) do
        cases[#cases + 1] = { reader, path, "memory", "the host is out of memory" }
      end
    end
    -- The text fits, but not the parser's copy of the string.
    for _, piece in ipairs({ "xx", '\\"' }) do
      cases[#cases + 1] = { "config", json('{"a":["' .. piece:rep(4.5 * MiB) .. '",1]}'), "memory", "out of memory" }
    end
    -- Memory ends at the copy of a name.
    local names = json("{" .. list(40, function(i)
      return ('"%d%s":1'):format(i, ("x"):rep(2e5))
    end) .. "}")
    cases[#cases + 1] = { "config", names, "memory", "out of memory" }
    refused_within(10 * MiB, cases)
  end)
end)
