-- What JSON says and a Lua table cannot. The reader notes it here, by table, so that the tables themselves stay plain.
return {
  --- The keys of an object in the order of the text, or false for a list.
  ---@type table<table, string[]|false>
  keys = setmetatable({}, { __mode = "k" }),

  --- The members of an object that are null, and those of an object or list that are floats such as 1.0.
  ---@type table<table, table<string|integer, "null"|"float">>
  spellings = setmetatable({}, { __mode = "k" }),
}
