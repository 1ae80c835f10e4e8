"""The way from a caller's array to samples that the engine can filter in place, and back."""

import sys
from typing import Any, Final, NamedTuple

import numpy as np

_WHITE = 65535
# Interpolation leaves floats this little beyond 0 and 1.
_SLACK = 1e-3
_BYTE_ORDERS: Final = ("<", ">")
_TYPES = ("uint8", "uint16", "float32")
# A dtype's own name takes longer to look up than a small picture takes to copy.
_NAMES = {np.dtype(name).newbyteorder(order): name for name in _TYPES for order in _BYTE_ORDERS}


class Shape(NamedTuple):
    """Of one picture's samples. Mirrors `Shape` in `src/filter.rs`."""

    width: int
    height: int
    channels: int
    is_deep: bool
    range: tuple[int, int] | None


class _Numpy:
    """What is needed of NumPy, or of CuPy, which has the same functions."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def plain(self, array: Any) -> Any:
        return self.module.asarray(array)

    def type_of(self, array: Any) -> str:
        return _NAMES.get(array.dtype) or str(array.dtype)

    def gpu_of(self, array: Any) -> int | None:
        return None if self.module is np else int(array.device.id)

    def copy(self, array: Any, kind: str) -> Any:
        return array.astype(kind, order="C")

    def blank(self, like: Any, shape: tuple[int, ...], kind: str) -> Any:
        return self.module.zeros_like(like, dtype=kind, order="C", shape=shape)

    def on_host(self, array: Any) -> Any:
        return array

    def from_host(self, array: Any, like: Any) -> Any:
        return self.module.asarray(array)


class _Torch(_Numpy):
    def plain(self, array: Any) -> Any:
        return array.detach()

    def type_of(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def gpu_of(self, array: Any) -> int | None:
        if array.device.type not in ("cpu", "cuda"):
            raise TypeError(f"a tensor must be on the CPU or on CUDA, not on {array.device}")
        return int(array.device.index) if array.is_cuda else None

    def copy(self, array: Any, kind: str) -> Any:
        return array.to(getattr(self.module, kind), copy=True, memory_format=self.module.contiguous_format)

    def blank(self, like: Any, shape: tuple[int, ...], kind: str) -> Any:
        return like.new_zeros(shape, dtype=getattr(self.module, kind))

    def on_host(self, array: Any) -> Any:
        return array.numpy()

    def from_host(self, array: Any, like: Any) -> Any:
        return self.module.from_numpy(array).to(like.device)


_NUMPY = _Numpy(np)


def _library_of(array: object) -> _Numpy:
    if isinstance(array, np.ndarray):
        return _NUMPY
    # Whoever has such an array has imported its module.
    if (torch := sys.modules.get("torch")) and isinstance(array, torch.Tensor):
        return _Torch(torch)
    if (cupy := sys.modules.get("cupy")) and isinstance(array, cupy.ndarray):
        return _Numpy(cupy)
    raise TypeError(
        f"a picture must be a NumPy, PyTorch or CuPy array, not {type(array).__name__}; "
        "numpy.asarray makes one of a PIL image, and numpy.stack of a list"
    )


def _check_shape(shape: tuple[int, ...], is_batch: bool) -> None:
    sides = shape[is_batch:]
    if (len(sides) == 2 or len(sides) == 3 and sides[2] in (1, 3)) and 0 not in sides:
        return
    wanted = (
        "a batch must be (N, H, W) or (N, H, W, 3)" if is_batch else "a picture must be (H, W) or (H, W, 3)"
    )
    hint = ""
    if len(sides) == 3 and sides[2] == 4:
        hint = "; leave alpha out, with [..., :3]"
    elif len(sides) == 3 and sides[0] in (1, 3):
        hint = "; put the channels last"
    elif len(sides) > 2 and not is_batch:
        hint = "; denoise_batch and Stream take several"
    raise ValueError(f"{wanted}, not {shape}{hint}")


class Samples:
    """A contiguous copy of a picture or a batch, in 8 or 16 bits, on the device that has the original."""

    def __init__(self, array: Any, levels: tuple[int, int] | None, *, is_batch: bool) -> None:
        self.library = library = _library_of(array)
        array = library.plain(array)
        kind, shape, self.gpu = library.type_of(array), tuple(array.shape), library.gpu_of(array)
        if kind not in _TYPES:
            raise TypeError(f"a picture must be uint8, uint16, or float32 from 0 to 1, not {kind}")
        _check_shape(shape, is_batch)
        if levels is not None and kind != "uint16":
            raise ValueError(f"range is for uint16 pictures, not for {kind}")
        height, width, channels = (*shape[is_batch:], 1)[:3]
        # The floats as they came, and as whole numbers.
        self._floats: tuple[Any, Any] | None = None
        if kind == "float32":
            if 0 not in shape:
                self._check_floats(array)
            self._floats = library.copy(array, kind), (array.clip(0, 1) * _WHITE).round()
            array, kind, levels = self._floats[1], "uint16", (0, _WHITE)
        # The engine's 16-bit colour has a fourth channel.
        self._is_padded = channels == 3 and kind == "uint16"
        self.data = library.copy(array, kind)
        if self._is_padded:
            colours, self.data = self.data, library.blank(array, (*shape[:-1], 4), kind)
            self.data[..., :3] = colours
        self.shape = Shape(width, height, channels, kind == "uint16", levels)

    @staticmethod
    def _check_floats(array: Any) -> None:
        low, high = float(array.min()), float(array.max())
        if not -_SLACK <= low <= high <= 1 + _SLACK:
            found = f"values from {low:g} to {high:g}" if low <= high else "NaN"
            raise ValueError(f"a float32 picture must have values from 0 to 1, but this has {found}")

    def buffer(self) -> Any:
        """The bytes of samples that are on the host."""
        return self.library.on_host(self.data).view(np.uint8)

    def capsule(self) -> object:
        """Samples that are on a GPU. Their library has CUDA's default stream wait for its own."""
        return self.data.__dlpack__(stream=1)

    def result(self) -> Any:
        """Once they are filtered, an array of the caller's kind."""
        library, data = self.library, self.data[..., :3] if self._is_padded else self.data
        if self._floats is None:
            return library.copy(data, "uint16") if self._is_padded else data
        # What the filter left alone keeps its bits.
        (original, before), after = self._floats, library.copy(data, "float32")
        return library.module.where(after == before, original, after / _WHITE)
