std = "luajit"
max_line_length = 120
codes = true

files["spec"] = { std = "+busted" }

files["examples/love"] = { globals = { "love" } }
files["examples/nginx"] = { globals = { "ngx" } }

-- LuaCATS stubs declare functions with empty bodies, on classes that only the language server reads.
files["lua/tycho/meta"] = { unused = false, unused_args = false, ignore = { "241" } }

-- The library takes `next` and `pairs` from modules of its own. next.lua says why.
files["lua/tycho"] = { not_globals = { "next", "pairs" } }
files["lua/tycho/next.lua"] = { read_globals = { "next" } }
