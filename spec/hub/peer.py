"""huggingface_hub as the other user of the cache: `download FILE...`, `read FILE...` or `lock PATH COMMAND`."""

import subprocess
import sys

import huggingface_hub
from huggingface_hub.utils import WeakFileLock

NAME = "org/model"
action, *arguments = sys.argv[1:]
if action == "download":
    for file in arguments:
        try:
            huggingface_hub.hf_hub_download(NAME, file)
        except huggingface_hub.errors.EntryNotFoundError:
            pass
elif action == "read":
    assert not huggingface_hub.scan_cache_dir().warnings
    for file in arguments:
        found = huggingface_hub.try_to_load_from_cache(NAME, file)
        print(open(found).read() if isinstance(found, str) else "unknown" if found is None else "absent")
else:
    with WeakFileLock(arguments[0]):
        other = subprocess.Popen(arguments[1], shell=True, stderr=subprocess.PIPE, text=True)
        assert any("Waiting for another process" in line for line in other.stderr)
    other.communicate()
