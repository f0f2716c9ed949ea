local files = require("spec.io.files")
local json = require("tycho.json")
local shell = require("spec.support.shell")

local function read_json(path)
  return (json.load(path, { object = true }))
end

local function parse(text)
  return read_json(files.write("made.json", text))
end

describe("json.decode", function()
  it("takes a value of any type", function()
    for text, value in pairs({ ["1"] = 1, [" -2.5e1\n"] = -25, ['"a"'] = "a", ["false"] = false, ["null "] = json.null,
      null = json.null, ["[[], {}]"] = { {}, {} }, ["-Infinity"] = -math.huge }) do
      assert.same(value, json.decode(text))
    end
  end)

  it("skips a byte order mark", function()
    assert.same({ a = 1 }, json.decode('\239\187\191{"a": 1}'))
  end)

  it("keeps control characters out of its messages", function()
    files.fails("io", "near '?[2J??2J'", json.decode, "\27[2J\194\1552J")
  end)

  it("refuses what is missing or left over, with its place", function()
    local texts = "| |nul|nullx|null 1|null {}|1 2|1,|-|1e|[1|[1]]|[] []|'a'|\"a|\"a\" 1|true\0|{|}|"
    for text in texts:gmatch("([^|]*)|") do
      files.fails("io", "decode: the text is not valid JSON, at line 1", json.decode, text)
    end
  end)
end)

describe("JSON in a process whose heap cannot grow in place", function()
  after_each(files.clean_up)

  -- glibc's malloc then maps pages elsewhere, and succeeds with errno set to ENOMEM.
  it("is read and written", function()
    local script = files.write("child.lua", [[
      local core, ffi, json, tycho = require("tycho.core"), require("ffi"), require("tycho.json"), require("tycho")
      ffi.cdef("char *sbrk(intptr_t more); void *mmap(void *, size_t, int, int, int, int64_t);")
      local PRIVATE_AND_ANONYMOUS = 0x22
      ffi.C.mmap(ffi.C.sbrk(0) + 4096, 4096, 0, PRIVATE_AND_ANONYMOUS, -1, 0)
      local metadata = {}
      for i = 1, 30000 do
        metadata["name" .. i] = "value"
      end
      tycho.save(arg[1], { x = tycho.zeros(1) }, { metadata = metadata })
      print(select(2, tycho.load(arg[1], { metadata = true })).name30000)
      print(json.decode(core.to_json(metadata)).name30000)
      print(#json.decode("[" .. ('{"a":"b"},'):rep(20000) .. "1]"))
    ]])
    local command = ("TYCHO_DEVICE=cpu luajit %s %s"):format(script, files.scratch("made.safetensors"))
    assert.equal("value\nvalue\n20001", shell.output(command))
  end)
end)

describe("json.keys", function()
  it("lists the keys in the order of the text, with those that are null", function()
    local object = json.decode('{"z": 1, "none": null, "a": {"y": false, "x": 2, "y": 3}}')
    assert.same({ { "z", "none", "a" }, { "y", "x" } }, { json.keys(object), json.keys(object.a) })
    assert.is_nil(getmetatable(object))
  end)

  it("follows changes, and sorts the keys that were not read", function()
    local object = json.decode('{"z": 1, "y": 2}')
    object.z, object.c, object.b = nil, 1, false
    assert.same({ "y", "b", "c" }, json.keys(object))
    files.fails("argument", "each key must be a string", json.keys, { 1 })
  end)
end)

describe("json.load", function()
  after_each(files.clean_up)

  it("takes a list unless it is asked for an object", function()
    local path = files.write("made.json", "[1]")
    assert.same({ 1 }, json.load(path))
    files.fails("io", "made.json: it must be a JSON object, got an array", read_json, path)
  end)

  it("gives every kind of value", function()
    assert.same({ list = { 1, -2.5, true, false, {} }, text = 'é"\n😀', object = { [""] = 1e-5 } },
      parse([[{"list": [1, -2.5, true, false, []  ], "text": "\u00e9\"\n\ud83d\ude00", "object": {"": 1e-05}}]]))
  end)

  it("gives nil for a null in an object, and json.null in a list", function()
    assert.same({ list = { json.null, 7 } }, parse('{"absent": null, "list": [null, 7]}'))
  end)

  it("rounds a huge integer", function()
    assert.same({ a = 1e30 }, parse('{"a": 1000000000000000019884624838656}'))
    assert.same({ a = -2 ^ 64, b = 2 ^ 63 }, parse('{"a": -18446744073709551616, "b": 9223372036854775808}'))
  end)

  it("reads Python's Infinity and NaN, in their exact spelling", function()
    local values = parse('{"a": [Infinity, -Infinity, NaN, 1e999]}').a
    assert.same({ math.huge, -math.huge, math.huge }, { values[1], values[2], values[4] })
    assert.is_true(values[3] ~= values[3])
  end)

  it("reads a surrogate pair of every plane", function()
    local value = parse([[{"\ud836\udc00\\": "a\ud837\udfff\"\udbff\udfff\\u0000", "b": 1}]])
    assert.same({ ["\u{1D800}\\"] = 'a\u{1DFFF}"\u{10FFFF}\\u0000', b = 1 }, value)
  end)

  it("reads a long string with escapes at every offset", function()
    assert.equal(("é\n😀é"):rep(5000), parse('{"a":"' .. ("\\u00e9\\n\\ud83d\\ude00é"):rep(5000) .. '"}').a)
    assert.equal(("é."):rep(5000), parse('{"a":"' .. ("\\u00e9."):rep(5000) .. '"}').a)
  end)

  it("is strict about everything else", function()
    local values = { "nan", "inf", "-NaN", "infinity", "True", "01", "-01", "00.5", "1.", "1.e5", "-.5", "+1", "-",
      "1e", "[1,]", '{"b":1,}', "{'b':1}", "'b'", "1 /* b */", "1 2", '"\n"', '"\\x"', '"\\u12"', '"\\ud800"',
      '"\\udc00"', '"\\ud800\\u0041"', '"\192\128"', '"\237\160\128"', '"\244\144\128\128"', '"\226\130"', '"\128"',
      "1\0", '"b', "1}{", "1} x", '1}"b"', "{" }
    for _, value in ipairs(values) do
      files.fails("io", "it is not valid JSON, at line 1", parse, '{"a":' .. value .. "}")
    end
    files.fails("io", "a string with a zero byte", parse, [[{"a\u0000b": 1}]])
    files.fails("io", "it is UTF-16 text; save it as UTF-8", parse, "\255\254{\0}\0")
  end)

  it("takes a byte order mark, CRLF and a file shorter than a mark", function()
    assert.same({ a = 1 }, parse('\239\187\191{\r\n"a": 1\r\n}\r\n'))
    assert.same({}, parse("{}"))
  end)

  it("takes deep nesting up to a limit", function()
    local value, depth = parse('{"a":' .. ("["):rep(2000) .. ("]"):rep(2000) .. "}").a, 0
    while value do
      value, depth = value[1], depth + 1
    end
    assert.equal(2000, depth)
    files.fails("io", "maximum parsing depth", parse, '{"a":' .. ("["):rep(100000))
  end)

  it("names the file, the line and the cause", function()
    local path = files.write("made.json", '{\n"a": 1,\n"b": oops\n}')
    local message = "load: " .. path .. ": it is not valid JSON, at line 3, column 6: unexpected character near 'oops'"
    files.fails("io", message, read_json, path)
    files.fails("io", "line 1, column 1: '{' expected near the end", parse, "")
    files.fails("io", "line 1, column 1: '{' expected near the end", parse, "\239\187\191")
    files.fails("io", "it must be a JSON object, got an array", parse, "[1]")
    files.fails("io", "none.json: cannot open the file: No such file", read_json, files.scratch("none.json"))
    files.fails("io", "it is a directory", read_json, files.scratch(""))
  end)

  it("does not wait on a FIFO", function()
    shell.output("mkfifo " .. shell.quote(files.scratch("pipe.json")))
    files.fails("io", "it is a FIFO (a pipe), not a regular file", read_json, files.scratch("pipe.json"))
  end)
end)
