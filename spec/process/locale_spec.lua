-- A host program may set a locale whose decimal point is a comma.
local child = require("spec.support.child")
local shell = require("spec.support.shell")

-- Only the category that matters, which compiles at once.
local DEFINITION = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'

local SCRIPT = [[
local ffi, tycho, core = require("ffi"), require("tycho"), require("tycho.core")
if not os.setlocale("comma", "numeric") then
  return print("no locale")
end
ffi.cdef("int snprintf(char *, size_t, const char *, ...);")
local function host_text()
  local text = ffi.new("char[8]")
  ffi.C.snprintf(text, 8, "%g", 1.5)
  return ffi.string(text)
end
local function refusal(...)
  return select(2, pcall(...)):match("%S+$")
end
local folder, x = os.getenv("LOCPATH"), tycho.array({ 1.5, 2.5 })
print(host_text(), tostring(x):match("%[.*%]"))
print(refusal(tycho.zeros, 1.5), refusal(x.fill, x:cast("int32"), 2.5), refusal(x.rms_norm, x, nil, { eps = -0.5 }))
local tokenizer = require("tycho.tokenizer").load("spec/tokenizer/fixtures/gpt2.json")
print(refusal(tokenizer.token, tokenizer, 3.5))
print(core.read_json(folder .. "/in.json").a, core.to_json({ 0.25, 1234567 }))
local profile = tycho.profile(function()
  return (x + x):table()
end)
for _, name in ipairs({ "trace.json", "timeline.svg" }) do
  profile:save(folder .. "/" .. name)
end
print(#core.read_json(folder .. "/trace.json").traceEvents > 0)
print(io.open(folder .. "/timeline.svg"):read("*a"):match('="%d+,%d+"'), host_text())
]]

describe("under a locale with a decimal comma", function()
  local folder
  shell.folder_for_each(function(path) folder = path end)

  it("numbers are printed and parsed with a point, and the host keeps its locale", function()
    shell.write(folder .. "/definition", DEFINITION)
    shell.write(folder .. "/in.json", '{"a": 1.25e-1}')
    shell.run(("localedef -c -i %s/definition %s/comma"):format(shell.quote(folder), shell.quote(folder)))
    local output = child.output(SCRIPT, { LOCPATH = folder })
    if output == "no locale\n" then
      return pending("localedef cannot make a locale")
    end
    assert.equal("1,5\t[1.5, 2.5]\n1.5\t2.5\t-0.5\n3.5\n0.125\t[0.25,1234567]\ntrue\nnil\t1,5\n", output)
  end)
end)
