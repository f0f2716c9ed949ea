-- The globals of the files that load on first use, as they were when Tycho was opened. A host may take them away later.
return { assert = assert, ipairs = ipairs, math = math, pairs = pairs, table = table, unpack = unpack }
