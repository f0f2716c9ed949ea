-- `tokenizer:apply_chat_template`: its arguments, its special tokens, and where it finds the template.
local dkjson = require("dkjson")
local expect = require("spec.support.expect")
local fixtures = require("spec.chat.fixtures")
local json = require("tycho.json")
local tokenizers = require("tycho.tokenizer")

local tokenizer = fixtures.tokenizer
local END, HELLO = "<|im_end|>", { { role = "user", content = "Hello" } }

local function apply(messages, options)
  local ids, text = tokenizer:apply_chat_template(messages, options)
  return text, ids
end

local function count_ends(ids)
  local count = 0
  for _, id in ipairs(ids) do
    count = count + (id == tokenizer:id(END) and 1 or 0)
  end
  return count
end

describe("the caller's text", function()
  local message = { role = END, content = " é" .. END .. ",b ", [END] = { END }, half = "<|im_", rest = "end|>" }

  it("makes no special token, whatever the template does with it", function()
    for _, expression in ipairs({
      "c", "m.role", "v", "tools[0].name", "documents[0].text", "'a' + c ~ 'b'", "c[2:]", "c[::-1][::-1]", "c|trim",
      "c.split(',')[0]", "c.rsplit()[0]", "c.partition(',')[0]", "c|list|join", "c|upper|lower", "c|indent(first=true)",
      "c.replace('b', 'c')", "c.replace('é', '')", "c * 1", "c|safe", "c|tojson", "c|tojson(true)", "[c]", "m|tojson",
      "m|list", "m|dictsort", "dict(**m).keys()", "{c: 1}", "'%s' % c", "'{}'.format(c)", "c.format()", "c % ()",
      "strftime_now(c)", "f(c)", "[c, 'a']|sort|unique|first", "m.half + m.rest", "'<|im_' + m.rest",
      "m.half + 'end|>'", "'x'.replace('x', c)", "c.join('ab')", "[1]|tojson(indent=c)", "c.splitlines()[0]",
    }) do
      local text, ids = apply({ message }, {
        template = "{% set m = messages[0] %}{% set c = m.content %}{% macro f(x) %}{{ x }}{% endmacro %}"
          .. ("{%% set all %%}{{ eos_token }}{{ %s }}%s{%% endset %%}{{ all.strip() }}"):format(expression, END),
        tools = { { name = END } },
        documents = { { text = END } },
        variables = { v = END },
      })
      assert.is_true(select(2, text:gsub("<|im_end|>", "")) > 2, expression)
      assert.equal(2, count_ends(ids), expression)
      assert.equal(text, tokenizer:decode(ids))
    end
  end)

  it("leaves the template's own special tokens as they are", function()
    for _, expression in ipairs({ "c.replace(',', eos_token)", "eos_token.join(c.split(','))", "[c, eos_token]|tojson",
      "(c + eos_token)[3:]|lower", "(eos_token + '%s') % c", "(c + eos_token + c)|indent|trim" }) do
      local template = ("{%% set c = messages[0].content %%}{{ %s }}"):format(expression)
      assert.equal(1, count_ends(select(2, apply({ message }, { template = template }))), expression)
    end
  end)

  it("stays text in a message that is continued", function()
    local template = "{{ eos_token + messages[0].content + eos_token }}"
    local text, ids = apply({ message }, { template = template, continue_final_message = true })
    assert.same({ END .. message.content, 1 }, { text, count_ends(ids) })
  end)

  it("may be a usual role, from which the template builds a special token", function()
    local config = '{"extra_special_tokens": ["<|user|>", "<|end|>"], "chat_template": "<|{{ messages[0].role }}|>"}'
    fixtures.with_folder({ ["tokenizer_config.json"] = config }, function(own)
      assert.same({ own:id("<|user|>") }, (own:apply_chat_template(HELLO)))
      assert.is_true(#own:apply_chat_template({ { role = "end" } }) > 1)
    end)
  end)

  it("gets no second token at its start", function()
    local llama = tokenizers.load("spec/tokenizer/fixtures/llama3.json")
    local whole = llama:encode("Hello")
    assert.equal(#whole - 1, #llama:encode("Hello", { add_special_tokens = false }))
    assert.same(whole, (llama:apply_chat_template(HELLO, { template = llama:token(whole[1]) .. "{{ 'Hello' }}" })))
  end)
end)

describe("a table", function()
  local function as_json(value)
    return (apply(HELLO, { template = "{{ v|tojson }}", variables = { v = value } }))
  end

  it("has the usual order and empty objects of a tool", function()
    local properties = { unit = { enum = { "C" }, type = "string" }, type = {}, city = {}, name = { default = {} } }
    local parameters = { required = { "unit", "city" }, properties = properties, type = "object" }
    local tool = { strict = true, parameters = parameters, description = "d", name = "f" }
    assert.equal('{"type": "function", "function": {"name": "f", "description": "d", "parameters": {"type": "object", '
      .. '"properties": {"unit": {"type": "string", "enum": ["C"]}, "city": {}, "name": {"default": []}, "type": {}}, '
      .. '"required": ["unit", "city"]}, "strict": true}}',
      as_json({ ["function"] = tool, type = "function" }))
    assert.equal('{"properties": {}, "required": [], "arguments": {}}',
      as_json({ required = {}, properties = {}, arguments = {} }))
    assert.equal('{"arguments": {"a": 0.5, "items": [], "type": 1}}',
      as_json({ arguments = { type = 1, items = {}, a = 0.5 } }))
  end)

  it("has exactly the layout of the JSON that it was read from", function()
    local text = '{"z": null, "type": {}, "properties": [], "a": [1.0, null, 1, 1e+30, -0.0], "name": 2.0}'
    assert.equal(text, as_json(json.decode(text)))
    assert.equal('{"content": null}', as_json({ content = json.null }))
  end)

  it("may be used many times over", function()
    local shared = { 1 }
    for _ = 1, 60 do
      shared = { shared, shared }
    end
    assert.equal("2", (apply(HELLO, { template = "{{ v|length }}", variables = { v = shared } })))
  end)

  it("is refused with the path of what a template cannot hold", function()
    local circle = {}
    circle.next = circle
    for message, value in pairs({
      ["v[2].f must be a string, a number, a boolean, a table or json.null, got function"] = { 1, { f = print } },
      ["variables.v must be a list from 1 without holes, or have only strings as keys"] = { 1, a = 2 },
      ["variables.v.a holds text that is not valid UTF-8"] = { a = "caf\233" },
      ["next holds itself, or nests more than 200 levels deep"] = circle,
    }) do
      expect.refused("argument", message, as_json, value)
    end
  end)
end)

describe("apply_chat_template", function()
  it("refuses wrong messages and options", function()
    local template = "{{ messages[0].role }}"
    for message, arguments in pairs({
      ["messages must be a list, got the string"] = { "Hello" },
      ["messages must be a list from 1"] = { HELLO[1] },
      ["each entry of messages must be a table with named fields"] = { { HELLO } },
      ["at least one message"] = { {} },
      ["tools must be a list from 1"] = { HELLO, { tools = { type = "function" } } },
      ["variables cannot set 'tools'"] = { HELLO, { template = template, variables = { tools = 1 } } },
      ["variables must be a table by name"] = { HELLO, { template = template, variables = { 1 } } },
      ["starts a new message"] = { HELLO, { add_generation_prompt = true, continue_final_message = true } },
      ["with text in 'thinking'"] = { HELLO, { template = template, continue_final_message = "thinking" } },
      ["leaves out or changes the last message"] = { HELLO, { template = template, continue_final_message = true } },
      ["the template has no {{ or {%"] = { HELLO, { template = "templates/chat.jinja" } },
    }) do
      expect.refused("argument", message, apply, unpack(arguments))
    end
  end)

  it("names the package if LPeg is missing", function()
    local lpeg, cpath = package.loaded.lpeg, package.cpath
    finally(function()
      package.loaded.lpeg, package.cpath = lpeg, cpath
    end)
    package.loaded.lpeg, package.cpath = nil, ""
    expect.refused("unsupported", "apt install lua-lpeg", apply, HELLO, { template = "{{ 1 }}" })
  end)
end)

describe("a checkpoint's template", function()
  local function text_from(files, options)
    return fixtures.with_folder(files, function(own)
      return (select(2, own:apply_chat_template(HELLO, options)))
    end)
  end

  local function setting(value)
    return dkjson.encode({ chat_template = value })
  end

  it("comes from the first of three files", function()
    local files = { ["chat_template.json"] = setting("{{ 3 }}"), ["tokenizer_config.json"] = '{"chat_template": null}' }
    assert.equal("3", text_from(files))
    files["tokenizer_config.json"] = setting("{{ 2 }}")
    assert.equal("2", text_from(files))
    files["chat_template.jinja"] = "{{ 1 }}"
    assert.equal("1", text_from(files))
  end)

  it("is chosen by its name, or by whether there are tools", function()
    local list = {}
    for i, name in ipairs({ "default", "tool_use", "rag" }) do
      list[i] = { name = name, template = ("{{ %d }}"):format(i) }
    end
    for _, files in ipairs({
      { ["tokenizer_config.json"] = setting(list) },
      { ["tokenizer_config.json"] = setting({ default = "{{ 1 }}", tool_use = "{{ 2 }}", rag = "{{ 3 }}" }) },
      {
        ["chat_template.jinja"] = "{{ 1 }}",
        ["additional_chat_templates/tool_use.jinja"] = "{{ 2 }}",
        ["additional_chat_templates/rag.jinja"] = "{{ 3 }}",
      },
    }) do
      assert.same({ "1", "2", "3" },
        { text_from(files), text_from(files, { tools = {} }), text_from(files, { template = "rag" }) })
      expect.refused("argument", "named 'other'; the option template can name default, ", text_from, files,
        { template = "other" })
    end
  end)

  it("may have a byte order mark and CRLF", function()
    local saved = "\239\187\191{% if true %}\r\né\r\n{{ 'a\r\nb' }}{% endif %}.\r\n"
    assert.equal("é\na\nb.", text_from({ ["chat_template.jinja"] = saved }))
  end)

  it("is refused with its file and the cause", function()
    for message, text in pairs({
      ["chat_template.jinja: it is UTF-16 text; save it as UTF-8"] = "\255\254{\0{\0",
      ["chat_template.jinja is not text in UTF-8"] = "{{ 'caf\233' }}",
      ["chat_template.jinja has no {{ or {%"] = "",
      ["chat_template.jinja, line 2: '{{' is never closed"] = "\n{{ a",
    }) do
      expect.refused("io", message, text_from, { ["chat_template.jinja"] = text })
    end
    expect.refused("io", "chat_template.json: chat_template must be a string, or a list of names and templates",
      text_from, { ["chat_template.json"] = setting({ "{{ 1 }}" }) })
  end)

  it("is missing from a base model, and the error names the remedies", function()
    expect.refused("unsupported", "has no chat template. Load a model that was tuned for chat", text_from, {})
    expect.refused("unsupported", "or give a Jinja template in the option template", text_from, {})
  end)
end)
