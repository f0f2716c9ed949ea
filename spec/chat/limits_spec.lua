-- Templates that would take all the time, memory or stack, and large conversations that must not meet those limits.
local expect = require("spec.support.expect")
local fixtures = require("spec.chat.fixtures")

local render = fixtures.render

--- A template that sets `ns.x` to `step` that many times, and then prints `result`.
local function iterated(start, count, step, result)
  return ("{%% set ns = namespace(x=%s) %%}{%% for i in range(%d) %%}{%% set ns.x = %s %%}{%% endfor %%}{{ %s }}")
    :format(start, count, step, result or "1")
end

describe("a chat template", function()
  it("is stopped when it takes too long", function()
    -- This search is counted as nineteen million steps but takes little time, which keeps the spec short.
    local head_start = "{{ 'a' * 1000000 + 'b' in 'a' * 1000300 }}"
    assert.equal("False", (render(head_start)))
    for _, template in ipairs({
      "{% for a in range(99999) %}{% for b in range(99999) %}{% break %}{% endfor %}{% endfor %}",
      "{{ 'a' * 4000000 + 'b' in 'a' * 8000000 }}",
      iterated("'a' * 9000000", 99999, "ns.x[1:]"),
      iterated("[1]", 60, "[ns.x, ns.x]", "ns.x == ns.x"),
    }) do
      expect.refused("unsupported", "steps, which is the limit", render, head_start .. template)
    end
  end)

  it("is stopped when its text grows too long", function()
    for _, template in ipairs({
      "{{ 'a' * 10 ** 12 }}",
      "{{ l|tojson(indent=10 ** 9) }}",
      "{{ ('a' * 9999).replace('a', 'b' * 9999) }}",
      "{% set a = 'a' * 999 %}{% for i in range(99999) %}{{ a }}{% endfor %}",
      iterated("'a'", 60, "ns.x ~ ns.x"),
    }) do
      expect.refused("unsupported", "makes a text of more than", render, template)
    end
  end)

  it("is stopped when it holds too much memory", function()
    expect.refused("unsupported", "holds more than 128 MiB", render, iterated("[]", 999, "[ns.x, [i] * 1000 * 999]"))
    expect.refused("unsupported", "a range has more than 100000 numbers", render, "{{ range(10 ** 9) }}")
  end)

  it("is stopped when it nests too deeply", function()
    for _, template in ipairs({
      "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
      "{% macro f(a=f()) %}{% endmacro %}{{ f() }}",
      "{% set ns = namespace(x=0) %}{% for i in l * 9999 if ns.x.length or 1 %}{% set ns.x = loop %}{% endfor %}",
      "{{ " .. ("("):rep(9999) .. (")"):rep(9999) .. " }}",
      "{{ " .. ("[{1: f("):rep(999) .. (")}]"):rep(999) .. " }}",
      "{{ " .. ("-"):rep(9999) .. "1 }}",
      "{{ " .. ("not "):rep(9999) .. "1 }}",
      "{{ 1" .. (" + 1"):rep(9999) .. " }}",
      "{{ s" .. ("|trim"):rep(9999) .. " }}",
      "{% set " .. ("("):rep(9999) .. (")"):rep(9999) .. " %}",
      ("{% for a in l %}"):rep(9999),
      iterated("[]", 9999, "[ns.x]", "ns.x"),
      iterated("{}", 9999, "{'a': ns.x}", "ns.x|tojson"),
      iterated("()", 9999, "(ns.x,)", "{ns.x: 1}"),
      iterated("[]", 9999, "[ns.x]", "ns.x|map(*['map'] * 2000)|list"),
    }) do
      expect.refused("unsupported", "nests more than 1000 levels deep", render, template)
    end
    assert.equal("7", (render("{{ n }}")))
  end)

  it("is refused past 1 MiB", function()
    expect.refused("argument", "has 1048577 bytes, and the limit is 1048576", render, "{{1}}" .. (" "):rep(2 ^ 20 - 4))
  end)

  it("may append thousands of messages to one variable", function()
    local messages, line = {}, ("word "):rep(20)
    for i = 1, 5000 do
      messages[i] = { role = "user", content = line }
    end
    local template = iterated("''", #messages, "ns.x + messages[i].content + ';'", "ns.x")
    assert.is_true((line .. ";"):rep(#messages) == render(template, { messages = messages }))
  end)
end)
