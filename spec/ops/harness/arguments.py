"""Reads the arguments that arguments.lua encodes."""


def decode(value, make_array):
    if isinstance(value, list):
        return tuple(decode(entry, make_array) for entry in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return make_array(value["array"])
    if "fields" in value:
        return {key: decode(entry, make_array) for key, entry in value["fields"].items()}
    number = float(value["number"])
    return int(number) if number.is_integer() else number
