-- The script that the `tycho` command gives to `luajit`.
os.exit(require("tycho.cli").run({ ... }), true)
