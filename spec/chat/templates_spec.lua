-- The language of chat templates, against what transformers made of the same templates.
local expect = require("spec.support.expect")
local fixtures = require("spec.chat.fixtures")
local json = require("tycho.json")
local new_random = require("spec.support.random")
local random_templates = require("spec.chat.random_templates")

local OWN_ERROR = "tycho: %a+: apply_chat_template: the template, line %d"

local recorded, render = json.load(fixtures.FOLDER .. "recorded.json"), fixtures.render

describe("a chat template", function()
  it("renders each part of the language as Jinja2 does, and refuses what that refuses", function()
    assert.is_true(#recorded.language > 60)
    for _, row in ipairs(recorded.language) do
      local ok, text = pcall(render, (row[1]:gsub("↵", "\n")))
      assert.equal(row[2], (ok or not text:find(OWN_ERROR)) and text, row[1])
    end
  end)

  for _, file in ipairs({ "turns.jinja", "tools.jinja" }) do
    it("gives transformers' text and ids for " .. file, function()
      for i, conversation in ipairs(fixtures.conversations) do
        local expected, last_ids = unpack(recorded[file][i])
        local template = fixtures.read(fixtures.FOLDER .. file)
        if expected then
          local text, ids = render(template, conversation)
          assert.equal(expected, text)
          assert.same(last_ids, { unpack(ids, math.max(1, #ids - 39)) })
        else
          expect.refused("argument", "has the wrong role", render, template, conversation)
        end
      end
    end)
  end

  it("knows today's date", function()
    local before, text = os.date("%d %b %Y"), render("{{ strftime_now('%d %b %Y') }}")
    assert.is_true(text == before or text == os.date("%d %b %Y"), text)
  end)

  it("names the line and the cause of a mistake", function()
    for template, message in pairs({
      ["\n{{ 'a\nb' }}\n{{ raise_exception('No ' ~ n) }}"] = "line 4: No 7",
      ["{{ raise_exception('\27[2J \194\1552J') }}"] = "line 1: ?[2J ?2J",
      ["{% if false %}\n{% elif messages[0].name.first %}{% endif %}"] = "line 2: the dict has no 'name'",
      ["{{ tool.name }}"] = "'tool' is undefined",
      ["{{ 'a' + messages[2].content }}"] = "'+' does not apply to str and none",
      ["{{ l.append(1) }}"] = "the list, which a template cannot change, has no 'append'",
      ["{% for x in l %}\r\n\r\n{% endif %}"] = "line 3: unexpected tag 'endif'; expected else or endfor",
      ["{% if x %}"] = "expected elif or else or endif, got the end of the template",
      ["{{ [1 2] }}"] = "expected ']', got a number",
      ["{{ “a” }}"] = "unexpected character '“'",
    }) do
      expect.refused("argument", message, render, template)
    end
  end)

  it("names what is not implemented", function()
    for template, name in pairs({
      ["{% include 'a' %}"] = "the tag 'include'",
      ["{% call f() %}{% endcall %}"] = "the tag 'call'",
      ["{% for x in l recursive %}{% endfor %}"] = "a recursive loop",
      ["{{ s|wordwrap }}"] = "the filter 'wordwrap'",
      ["{{ l|map('urlize')|list }}"] = "the filter 'urlize'",
      ["{{ s is escaped }}"] = "the test 'escaped'",
      ["{{ s.zfill(3) }}"] = "the method 'zfill'",
      ["{{ lipsum() }}"] = "the function 'lipsum'",
      ["{{ '{0.role}'.format(s) }}"] = "the format '{0.role}'",
      ["{{ strftime_now('%999999Y') }}"] = "the field '%9' of strftime_now",
      ["{{ 2 ** 53 + 1 }}"] = "an integer of 2^53 or more",
      ["{{ größe }}"] = "a name with the letter 'ö'",
      ["{{ range }}"] = "printing a function",
    }) do
      expect.refused("unsupported", name .. " is not implemented", render, template)
    end
  end)

  it("gives a text or an error of its own for any arguments to any builtin", function()
    local random, calls = new_random(1), {}
    local forms = { filters = "(@)|%s(#)", tests = "(@) is %s(#)", strings = "w.%s(#)", globals = "%s(#)" }
    for module, form in pairs(forms) do
      for name in pairs(require("tycho.jinja." .. module)) do
        calls[#calls + 1] = name:find("%a") and form:format(name) or nil
      end
    end
    table.sort(calls)
    local values = {
      "u", "z", "true", "false", "0", "-1", "2", "10 ** 15", "f", "f * 1e308", "'nan'|float", "''", "w", "'%s{}'",
      "'a.0'", "'map'", "l", "e", "d", "messages", "(1, 'a')", "[false]", "d.items()", "l|select", "range(3)",
      "range", "loop", "namespace()", "default=1", "attribute='a'", "*l", "**d",
    }
    for _, call in ipairs(calls) do
      for _ = 1, 12 do
        local arguments = {}
        for i = 1, random:integer(0, 3) do
          arguments[i] = random:pick(values)
        end
        local filled = call:gsub("[@#]", { ["@"] = random:pick(values), ["#"] = table.concat(arguments, ", ") })
        local ok, result = pcall(render, ("{%% for i in [1] %%}{{ %s }}{%% endfor %%}"):format(filled))
        assert.truthy(ok or result:find(OWN_ERROR), filled .. "\n" .. result)
      end
    end
  end)

  -- compare.lua gives the same templates to Jinja2.
  it("gives a text or an error of its own for random and damaged templates", function()
    local rendered = 0
    for seed = 1, 1500 do
      local template = (seed % 2 == 0 and random_templates.valid or random_templates.damaged)(seed)
      local ok, result = pcall(render, template)
      assert.truthy(ok or result:find(OWN_ERROR), template .. "\n" .. result)
      rendered = rendered + (ok and 1 or 0)
    end
    assert.is_true(rendered > 500, rendered)
  end)
end)
