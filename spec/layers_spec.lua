-- The layers of docs/internals/architecture.md.
-- Each rule is a function from a tree, `{ [path] = text }`, to its offences.
local shell = require("spec.support.shell")

-- The folders that a folder rests on. It may include those, whatever they rest on, and the public headers.
local RESTS_ON = {
  ["include/tycho"] = {},
  ["src/base"] = {},
  ["src/files"] = { "src/base" },
  ["src/ops/table"] = { "src/base" },
  ["src/backend"] = { "src/ops/table" },
  ["src/backend/cpu"] = { "src/backend" },
  ["src/backend/cuda"] = { "src/backend", "src/files" },
  ["src/graph"] = { "src/backend" },
  ["src/core"] = { "src/graph" },
  ["src/ops"] = { "src/core", "src/files" },
  ["src/io"] = { "src/core", "src/files" },
  ["src/extend"] = { "src/ops" },
  ["src/bind"] = { "src/files", "src/ops/table" },
  ["src/hub"] = { "src/bind" },
  ["src/tokenizer"] = { "src/files" },
  ["src/tokenizer/bind"] = { "src/tokenizer", "src/bind" },
}

-- Headers that only some folders may see.
local CONFINED = {
  { patterns = { "^cuda", "^cublas", "^nv" }, to = { ["src/backend/cuda"] = true } },
  { patterns = { "^cblas" }, to = { ["src/backend/cpu"] = true } },
  { patterns = { "^curl/", "^openssl/" }, to = { ["src/hub"] = true } },
  {
    patterns = { "^lua", "^lauxlib", "^tycho/lua" },
    to = { ["src/bind"] = true, ["src/hub"] = true, ["src/tokenizer/bind"] = true },
  },
}

local MODELS = { "gemma", "gpt", "llama", "mistral", "qwen", "smol" }

-- They read the names of tokenizers from files, and those are the names of models.
local TOKENIZER_NAMES = { ["src/tokenizer/config.c"] = true, ["src/tokenizer/gguf/splitting.c"] = true }

local function read_tree(arguments)
  local tree = {}
  for path in shell.output("find " .. arguments .. " -type f"):gmatch("[^\n]+") do
    tree[path] = shell.read(path)
  end
  return tree
end

-- The innermost folder of the layers that holds the path. Any folders within it only group its files.
local function folder_of(path)
  local folder = path:match("^(.*)/")
  return RESTS_ON[folder] and folder or folder:find("^src/.*/") and folder_of(folder) or folder
end

local function sorted(list)
  table.sort(list)
  return list
end

-- `{ [path] = { { name, path, quoted }, ... } }`, where only the tree's own headers have a path.
local function includes_of(tree)
  local includes = {}
  for path, text in pairs(tree) do
    includes[path] = {}
    for opening, name in ("\n" .. text):gmatch('\n%s*#%s*include%s*([<"])([^>"]+)') do
      local found = tree["src/" .. name] and "src/" .. name or tree["include/" .. name] and "include/" .. name or nil
      table.insert(includes[path], { name = name, path = found, quoted = opening == '"' })
    end
  end
  return includes
end

-- The same for `require`, leaving out modules that are not in the tree.
local function requires_of(tree)
  local requires = {}
  for path, text in pairs(tree) do
    requires[path] = {}
    for name in text:gsub("%-%-[^\n]*", ""):gmatch("require[(, ]*[\"']([%w_.]+)") do
      local stem = "lua/" .. name:gsub("%.", "/")
      local found = tree[stem .. ".lua"] and stem .. ".lua" or tree[stem .. "/init.lua"] and stem .. "/init.lua"
      requires[path][#requires[path] + 1] = found and { name = name, path = found } or nil
    end
  end
  return requires
end

-- Lists the edges for which `offends(path, edge)` holds.
local function offences(graph, offends)
  local list = {}
  for path, edges in pairs(graph) do
    for _, edge in ipairs(edges) do
      list[#list + 1] = offends(path, edge) and path .. " -> " .. edge.name or nil
    end
  end
  return sorted(list)
end

local function may_include(folder, other)
  for _, lower in ipairs(assert(RESTS_ON[folder], folder .. " is in no layer")) do
    if may_include(lower, other) then
      return true
    end
  end
  return other == folder or other == "include/tycho"
end

local function wrong_way(tree)
  return offences(includes_of(tree), function(path, header)
    return header.path and not may_include(folder_of(path), folder_of(header.path))
  end)
end

-- A relative path would slip past the other rules.
local function not_from_the_root(tree)
  return offences(includes_of(tree), function(_, header)
    return header.quoted and not header.path
  end)
end

local function out_of_confinement(tree)
  return offences(includes_of(tree), function(path, header)
    for _, confined in ipairs(CONFINED) do
      for _, pattern in ipairs(confined.patterns) do
        if header.name:find(pattern) then
          return not confined.to[folder_of(path)]
        end
      end
    end
  end)
end

local function on_a_cycle(graph)
  local function leads_to(goal, path, seen)
    if not path or path == goal or seen[path] then
      return path == goal
    end
    seen[path] = true
    for _, edge in ipairs(graph[path]) do
      if leads_to(goal, edge.path, seen) then
        return true
      end
    end
    return false
  end
  return offences(graph, function(path, edge)
    return leads_to(path, edge.path, {})
  end)
end

local function include_cycles(tree)
  return on_a_cycle(includes_of(tree))
end

local function require_cycles(tree)
  return on_a_cycle(requires_of(tree))
end

-- The toolkit is below the hub, the hub below the models and their layers, and those below the command.
local function requires_upwards(tree)
  local function level(path)
    if path:find("^lua/tycho/cli") then
      return 3
    end
    local is_of_models = path:find("^lua/tycho/models") or path:find("^lua/tycho/nn/")
    return is_of_models and 2 or path:find("^lua/tycho/hub") and 1 or 0
  end
  return offences(requires_of(tree), function(path, module)
    return level(module.path) > level(path)
  end)
end

local function model_names(tree)
  local list = {}
  for path, text in pairs(tree) do
    local words = (path .. " " .. text):gsub("(%l)(%u)", "%1 %2"):lower()
    for _, model in ipairs(TOKENIZER_NAMES[path] and {} or MODELS) do
      list[#list + 1] = words:find("%f[%a]" .. model) and path .. " names " .. model or nil
    end
  end
  return sorted(list)
end

describe("the tree", function()
  local c, lua = read_tree("include src"), read_tree("lua -name '*.lua'")

  it("has the folders of the layers, and no others", function()
    local expected, actual = {}, {}
    for folder in pairs(RESTS_ON) do
      expected[folder] = true
    end
    for path in pairs(c) do
      actual[folder_of(path)] = true
    end
    assert.same(expected, actual)
  end)

  it("includes only downwards", function()
    assert.same({}, wrong_way(c))
  end)

  it("names its headers from src or include", function()
    assert.same({}, not_from_the_root(c))
  end)

  it("keeps the vendors' headers in their backends, and Lua's in the bindings", function()
    assert.same({}, out_of_confinement(c))
  end)

  it("has no cycle of headers or of Lua modules", function()
    assert.same({}, include_cycles(c))
    assert.same({}, require_cycles(lua))
  end)

  it("requires only downwards", function()
    assert.same({}, requires_upwards(lua))
  end)

  it("names no model in C", function()
    assert.same({}, model_names(c))
  end)

  describe("would be refused", function()
    -- The offences that one more line at the end of a file adds.
    local function added(rule, tree, path, line)
      local changed, known, list = {}, {}, {}
      for name, text in pairs(tree) do
        changed[name] = text
      end
      changed[path] = assert(tree[path], path) .. line .. "\n"
      for _, offence in ipairs(rule(tree)) do
        known[offence] = true
      end
      for _, offence in ipairs(rule(changed)) do
        list[#list + 1] = not known[offence] and offence or nil
      end
      return list
    end

    for _, case in ipairs({
      { wrong_way, "src/bind/array.c", '"core/array.h"' },
      { wrong_way, "src/core/pool.c", '"ops/op.h"' },
      { wrong_way, "src/core/pool.c", "<backend/cpu/cpu.h>" },
      { wrong_way, "src/io/load.c", '"ops/op.h"' },
      { wrong_way, "src/backend/cuda/cuda.h", '"backend/cpu/cpu.h"' },
      { wrong_way, "src/tokenizer/encode.c", '"core/array.h"' },
      { wrong_way, "include/tycho/array.h", '"base/layout.h"' },
      { not_from_the_root, "src/base/list.c", '"../core/pool.h"' },
      { out_of_confinement, "src/backend/backend.h", "<cuda_runtime_api.h>" },
      { out_of_confinement, "src/ops/gemm/matmul.c", "<cblas.h>" },
      { out_of_confinement, "include/tycho/lua.h", "<lua.h>" },
    }) do
      local rule, path, header = unpack(case)
      it(("if %s included %s"):format(path, header), function()
        assert.same({ path .. " -> " .. header:sub(2, -2) }, added(rule, c, path, "#include " .. header))
      end)
    end

    it("with a cycle of headers", function()
      assert.same(
        { "src/base/layout.h -> base/shape.h", "src/base/shape.h -> base/layout.h" },
        added(include_cycles, c, "src/base/shape.h", '#include "base/layout.h"')
      )
    end)

    it("with a cycle of Lua modules", function()
      assert.same(
        { "lua/tycho/info.lua -> tycho", "lua/tycho/init.lua -> tycho.info" },
        added(require_cycles, lua, "lua/tycho/info.lua", 'pcall(require, "tycho")')
      )
    end)

    it("if the toolkit required the models", function()
      local path = "lua/tycho/bench.lua"
      assert.same({ path .. " -> tycho.models" }, added(requires_upwards, lua, path, 'require("tycho.models")'))
    end)

    it("with a model's name", function()
      local path = "src/ops/transformer/rope.c"
      assert.same({ path .. " names llama" }, added(model_names, c, path, "bool isLlama3;"))
    end)
  end)
end)
