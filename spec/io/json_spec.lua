local files = require("spec.io.files")
local read_json = require("tycho.core").read_json
local shell = require("spec.support.shell")

local function parse(text)
  return read_json(files.write("made.json", text))
end

describe("read_json", function()
  after_each(files.clean_up)

  it("gives every kind of value", function()
    assert.same({ list = { 1, -2.5, true, false, {} }, text = 'é"\n😀', object = { [""] = 1e-5 } },
      parse([[{"list": [1, -2.5, true, false, []  ], "text": "\u00e9\"\n\ud83d\ude00", "object": {"": 1e-05}}]]))
  end)

  it("gives nil for null, which keeps its place in a list", function()
    assert.same({ list = { [2] = 7 } }, parse('{"absent": null, "list": [null, 7]}'))
  end)

  it("rounds a huge integer", function()
    assert.same({ a = 1e30 }, parse('{"a": 1000000000000000019884624838656}'))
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
    files.fails("io", "maximum parsing depth", parse, ("["):rep(100000))
  end)

  it("names the file, the line and the cause", function()
    local path = files.write("made.json", '{\n"a": 1,\n"b": oops\n}')
    local message = "load: " .. path .. ": it is not valid JSON, at line 3, column 9: invalid token near 'oops'"
    files.fails("io", message, read_json, path)
    files.fails("io", "line 1, column 0: '[' or '{' expected", parse, "")
    files.fails("io", "line 1, column 0: '[' or '{' expected", parse, "\239\187\191")
    files.fails("io", "it must be a JSON object, got an array", parse, "[1]")
    files.fails("io", "none.json: cannot open the file: No such file", read_json, files.scratch("none.json"))
    files.fails("io", "it is a directory", read_json, files.scratch(""))
  end)

  it("does not wait on a FIFO", function()
    shell.output("mkfifo " .. shell.quote(files.scratch("pipe.json")))
    files.fails("io", "it is a FIFO (a pipe), not a regular file", read_json, files.scratch("pipe.json"))
  end)
end)
