-- What the manual says outside Lua and C, where running it would take a build, a GPU or a download: it must parse, and
-- its paths, flags, variables and version must exist. installed_spec.lua runs the blocks that need none of those.
local dkjson = require("dkjson")
local lfs = require("lfs")
local manual = require("spec.docs.manual")
local shell = require("spec.support.shell")
local tycho = require("tycho")

local COMMANDS = { sh = "\n([^\n]+)", console = "\n%$ ([^\n]+)" }
local FLAG = "%f[%w-]%-%-?%a[%w-]*"
local FOLDERS = manual.set_of(".ci bench cmake docs examples include lua scripts spec src", "%S+")

-- A list of `{ page, text }` for each line of a shell block, and for each span of code in the prose.
local function snippets()
  local list = {}
  for _, page in ipairs(manual.pages) do
    for _, block in ipairs((manual.parse(page))) do
      local command = COMMANDS[block.language]
      if command then
        for line in ("\n" .. block.text):gmatch(command) do
          list[#list + 1] = { page = page, text = (line:gsub("%s#.*", "")) }
        end
      end
    end
    for span in manual.spans(manual.prose(page)) do
      list[#list + 1] = { page = page, text = span }
    end
  end
  return list
end

-- What `find(text)` objects to in any snippet.
local function faults(find)
  local found = {}
  for _, snippet in ipairs(snippets()) do
    for _, fault in ipairs(find(snippet.text)) do
      found[#found + 1] = snippet.page .. ": " .. fault
    end
  end
  return found
end

local function words_in(pattern, paths)
  return manual.set_of(shell.output(("grep -rhoIE %s %s"):format(shell.quote(pattern), paths)))
end

describe("the manual", function()
  it("has blocks only in languages that these specs know", function()
    local known = manual.set_of("c cmake console json lua python sh text")
    for _, page in ipairs(manual.pages) do
      for _, block in ipairs((manual.parse(page))) do
        local is_message = block.text:find("^tycho: ") ~= nil
        assert.is_true(known[block.language] or is_message, page .. ":" .. block.line)
      end
    end
  end)

  it("has shell commands and JSON that parse", function()
    for _, block in ipairs(manual.blocks("sh")) do
      shell.output("bash -n -c " .. shell.quote(block.text))
    end
    for _, block in ipairs(manual.blocks("json")) do
      assert.is_table((dkjson.decode(block.text)), block.page)
    end
  end)

  it("shows a tuning file that Tycho reads", function()
    local folder = shell.new_folder()
    finally(function() shell.remove_folder(folder) end)
    shell.write(folder .. "/tuning.json", manual.block_with("json", "tycho-gemm-tuning"))
    local plan = tycho.GemmPlan({ m = 16, n = 256, k = 256, dtype = "float16" })
    local _, notice = plan:load_tuning(folder .. "/tuning.json", { quiet = true })
    local _, other = tycho.GemmPlan({ m = 1, n = 1, k = 1 }):load_tuning(folder .. "/tuning.json")
    assert.matches("no entry", other)
    assert.not_matches("no entry", notice)
  end)

  it("names only paths that the checkout has", function()
    assert.same({}, faults(function(text)
      local missing = {}
      for word in text:gmatch("%S+") do
        local is_path = FOLDERS[word:match("^([^/]+)/[%w_./-]*$")]
        missing[#missing + 1] = is_path and not lfs.attributes(word) and word or nil
      end
      return missing
    end))
  end)

  it("gives the scripts and examples only flags that they have", function()
    assert.same({}, faults(function(text)
      local script, rest = text:match("scripts/run (%S+%.lua)(.*)")
      if not script then
        script, rest = text:match("(scripts/test)( %-%S+)")
      end
      return manual.lacking(manual.set_of(rest or "", FLAG), manual.set_of(shell.read(script or ""), FLAG))
    end))
  end)

  it("names only variables, options, targets and C names that the source has", function()
    local known = words_in("(tycho|TYCHO|HF)_[A-Za-z0-9_]+", "CMakeLists.txt .ci bench cmake include lua scripts src "
      .. "spec --exclude-dir=docs")
    assert.same({}, faults(function(text)
      local names = {}
      for name in text:gsub("%-D", " "):gmatch("[%w_]+") do
        local is_ours = name:find("^tycho_%w") or name:find("^TYCHO_%w") or name:find("^HF_%w")
        names[name] = is_ours and not name:find("_TYPE$") or nil
      end
      return manual.lacking(names, known)
    end))
  end)

  it("names every variable that Tycho reads", function()
    local text = shell.output("cat docs/*/*.md")
    assert.same({}, manual.lacking(words_in('"(TYCHO|HF|XDG)_[A-Z_]*[A-Z]"', "lua src"), manual.set_of(text)))
  end)

  it("gives Tycho's version wherever it gives one", function()
    local text, count = shell.output("cat README.md docs/*/*.md"), 0
    for _, pattern in ipairs({ "tycho[- ]+(%d+%.%d+%.%d+)", '`"(%d+%.%d+%.%d+)"`' }) do
      for version in text:gmatch(pattern) do
        assert.equal(tycho.version, version)
        count = count + 1
      end
    end
    assert.is_true(count > 0)
  end)
end)
