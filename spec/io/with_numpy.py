"""`write FOLDER` saves arrays with NumPy. `check FOLDER` reads the copies that Tycho has made of them.

`vary FOLDER` saves two arrays with each of Python's writers, to a file and to a stream that cannot seek.
`flip FOLDER` saves two archives, and for each bit an "x" if NumPy refuses the archive with that bit flipped, or a ".".
"""

import io
import sys
import zipfile
from pathlib import Path

try:
    import numpy as np
except ImportError:
    print("NumPy is not installed")
    sys.exit(77)

DTYPES = "float64 float32 float16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool".split()


def make_arrays():
    """Random bits, so NaNs with payloads among them, and one array that takes several chunks."""
    random = np.random.default_rng(7)
    arrays = {name: np.frombuffer(random.bytes(105 * np.dtype(name).itemsize), name) for name in DTYPES[:-1]}
    arrays["bool"] = random.random(105) < 0.5
    arrays = {name: array.reshape(3, 5, 7) for name, array in arrays.items()}
    arrays["large fortran"] = np.asfortranarray(random.integers(0, 1000, (1201, 1003)).astype(">i8"))
    arrays["größe/重み.npy"] = np.array(42, np.float32)
    arrays["empty"] = np.zeros((0, 3), np.int16)
    return arrays


def write(folder, arrays):
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "deflated.npz", **arrays)


def check(folder, arrays):
    for name, method in (("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)):
        with np.load(folder / f"{name} copy.npz") as copies:
            assert copies.zip.testzip() is None
            assert {member.compress_type for member in copies.zip.infolist()} == {method}
            assert copies.files == sorted(arrays)
            for key, array in arrays.items():
                expected = array.astype(array.dtype.newbyteorder("<"))
                assert (copies[key].dtype, copies[key].shape) == (expected.dtype, expected.shape), key
                assert copies[key].tobytes() == expected.tobytes(), key
    assert np.load(folder / "nothing.npz").files == []


class Stream(io.BytesIO):
    def seek(self, *_):
        raise io.UnsupportedOperation


def with_zipfile(file, **arrays):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a comment"
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)


def vary(folder, _):
    sample = np.load(Path(__file__).parent / "fixtures/float32.npy")
    for name, save in (("savez", np.savez), ("savez_compressed", np.savez_compressed), ("zipfile", with_zipfile)):
        for ending, file in ((".npz", io.BytesIO()), (" streamed.npz", Stream())):
            save(file, x=sample, größe=sample)
            (folder / (name + ending)).write_bytes(file.getvalue())


def verdict(data):
    try:
        with np.load(io.BytesIO(data)) as archive:
            dict(archive)
    except Exception:  # noqa: BLE001
        return "x"
    return "."


def flip(folder, _):
    for save in (np.savez, np.savez_compressed):
        path = folder / f"{save.__name__}.npz"
        save(path, x=np.uint8([1, 2]), größe=np.uint8([3]))
        data = path.read_bytes()
        flipped = (
            data[:i] + bytes([byte ^ 1 << bit]) + data[i + 1 :] for i, byte in enumerate(data) for bit in range(8)
        )
        path.with_suffix(".txt").write_text("".join(map(verdict, flipped)))


{"flip": flip, "write": write, "check": check, "vary": vary}[sys.argv[1]](Path(sys.argv[2]), make_arrays())
