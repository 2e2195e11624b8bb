"""A tile: a small matrix of floats that lives in the host's vector registers.

A tile is two registers wide, and one row or `ROWS` rows high. Arithmetic broadcasts as in NumPy,
so `fma(column(...), load(...), tile)` is one rank-one step of a matrix product. Positions are
flat offsets into C-ordered arrays, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable

Tile: TypeAlias = Any
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = _intrinsic


def _host() -> tuple[int, int]:
    """Bits in a register, and the rows of a tile that leave registers for its operands."""
    listed = config.CPU_FEATURES
    features = (codegen.get_host_cpu_features() if listed is None else listed).split(",")
    if "+avx512f" in features:
        return 512, 8
    if "+avx" in features:
        return 256, 6
    return 128, 8 if "+neon" in features else 6


REGISTER_BITS, ROWS = _host()
LANES = 2 * REGISTER_BITS // 64
SINGLE_LANES, SQUARE = 2 * LANES, LANES // 2

_INT, _WORD = ir.IntType(64), ir.IntType(32)


class _TileType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, rows: int) -> None:
        self.dtype, self.rows, self.lanes = dtype, rows, 2 * REGISTER_BITS // dtype.bitwidth
        super().__init__(f"Tile({dtype}, {rows})")

    @property
    def vector(self) -> Any:
        lane = ir.DoubleType() if self.dtype.bitwidth == 64 else ir.FloatType()
        return ir.VectorType(lane, self.lanes)

    @property
    def suffix(self) -> str:
        return f"v{self.lanes}f{self.dtype.bitwidth}"


class _TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: _TileType) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.vector, tile.rows))


register_model(_TileType)(_TileModel)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _WORD(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_WORD, lanes), None))


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [at])


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.Constant(ir.VectorType(_INT, lanes), list(range(lanes)))
    return builder.icmp_signed("<", numbers, _splat(builder, count, lanes))


def _broadcast(*operands: Any) -> _TileType | None:
    tiles = [operand for operand in operands if isinstance(operand, _TileType)]
    return max(tiles, key=lambda tile: tile.rows, default=None)


def _rows(context: Any, builder: Any, tile: Any, kind: Any, value: Any) -> list[Any]:
    """The rows of an operand, which may be a scalar, broadcast to the shape of `tile`."""
    if not isinstance(kind, _TileType):
        scalar = context.cast(builder, value, kind, tile.dtype)
        return [_splat(builder, scalar, tile.lanes)] * int(tile.rows)
    return [builder.extract_value(value, row % kind.rows) for row in range(tile.rows)]


def _row_by_row(step: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `step(builder, tile_type, *vectors)` over broadcast operands."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tile = signature.return_type
        pairs = zip(signature.args, args, strict=True)
        operands = zip(*(_rows(context, builder, tile, *pair) for pair in pairs), strict=True)
        return cgutils.pack_array(builder, [step(builder, tile, *row) for row in operands])

    return emit


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _broadcast(a, b))
    emit = _row_by_row(lambda builder, _, a, b: getattr(builder, instruction)(a, b))
    for operands in (_TileType, _TileType), (_TileType, types.Number), (types.Number, _TileType):
        lower_builtin(operation, *operands)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""

    def step(builder: Any, tile: _TileType, *vectors: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.{tile.suffix}", tile.vector, *vectors)

    result: Any = _broadcast(a, b, c)
    return result(a, b, c), _row_by_row(step)


@intrinsic
def sqrt(_: Any, tile: Any) -> Any:
    def step(builder: Any, tile: _TileType, a: Any) -> Any:
        return _call(builder, f"llvm.sqrt.{tile.suffix}", tile.vector, a)

    return tile(tile), _row_by_row(step)


@intrinsic
def at_least(_: Any, tile: Any, floor: Any) -> Any:
    """The larger of the two in each lane. NaN stays NaN."""

    def step(builder: Any, _: _TileType, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), b, a)

    return tile(tile, floor), _row_by_row(step)


@intrinsic
def is_at_most(_: Any, tile: Any, limit: Any) -> Any:
    """1 in the lanes at or below the limit, and 0 in the others."""

    def step(builder: Any, tile: _TileType, a: Any, b: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered("<=", a, b), tile.vector)

    return tile(tile, limit), _row_by_row(step)


@intrinsic
def as_exponent(_: Any, tile: Any) -> Any:
    """Each float64 lane with its lowest bits moved into the exponent field."""

    def step(builder: Any, tile: _TileType, a: Any) -> Any:
        bits = builder.bitcast(a, ir.VectorType(_INT, tile.lanes))
        return builder.bitcast(builder.shl(bits, _splat(builder, _INT(52), tile.lanes)), a.type)

    return tile(tile), _row_by_row(step)


@intrinsic
def repeat(_: Any, row: Any) -> Any:
    """A full tile from one row, or from a float64."""
    return _TileType(getattr(row, "dtype", types.float64), ROWS)(row), _row_by_row(lambda *a: a[2])


@intrinsic
def filled(_: Any, value: Any) -> Any:
    """One float64 row with the value in every lane."""
    return _TileType(types.float64, 1)(value), _row_by_row(lambda *a: a[2])


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """One row of consecutive values."""
    tile = _TileType(array.dtype, 1)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = builder.bitcast(
            _address(context, builder, array, *args), tile.vector.as_pointer()
        )
        return cgutils.pack_array(builder, [builder.load(address, align=4, typ=tile.vector)])

    return tile(array, types.intp), emit


@intrinsic
def load_first(_: Any, array: Any, at: Any, count: Any) -> Any:
    """One row of at most `count` consecutive values, then zeros. Nothing beyond them is read."""
    tile = _TileType(array.dtype, 1)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args[:2])
        mask, zeros = _first_lanes(builder, args[2], tile.lanes), ir.Constant(tile.vector, None)
        name = f"llvm.masked.load.{tile.suffix}.p0"
        row = _call(builder, name, tile.vector, address, _WORD(4), mask, zeros)
        return cgutils.pack_array(builder, [row])

    return tile(array, types.intp, types.intp), emit


@intrinsic
def column(_: Any, array: Any, at: Any, stride: Any, count: Any) -> Any:
    """A full tile whose row r repeats `array[at + r * stride]`; row `count - 1` fills the rest."""
    tile = _TileType(array.dtype, ROWS)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first, last = _address(context, builder, array, *args[:2]), builder.sub(args[3], _INT(1))
        rows = [_call(builder, "llvm.smin.i64", _INT, _INT(r), last) for r in range(ROWS)]
        values = [builder.load(builder.gep(first, [builder.mul(row, args[2])])) for row in rows]
        return cgutils.pack_array(builder, [_splat(builder, v, tile.lanes) for v in values])

    return tile(array, types.intp, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, at: Any, tile: Any) -> Any:
    """Write the tile's rows one after another."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        first = builder.bitcast(
            _address(context, builder, array, *args[:2]), tile.vector.as_pointer()
        )
        for r, row in enumerate(_rows(context, builder, tile, tile, args[2])):
            builder.store(row, builder.gep(first, [_INT(r)]), align=4)

    return types.void(array, types.intp, tile), emit


@intrinsic
def store_first(_: Any, array: Any, at: Any, count: Any, row: Any) -> Any:
    """Write at most `count` lanes of one row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        values, mask = builder.extract_value(args[3], 0), _first_lanes(builder, args[2], row.lanes)
        name = f"llvm.masked.store.{row.suffix}.p0"
        _call(builder, name, ir.VoidType(), values, address, _WORD(4), mask)

    return types.void(array, types.intp, types.intp, row), emit


@intrinsic
def transpose_square(_: Any, panel: Any, at: Any, X: Any, start: Any, stride: Any) -> Any:
    """panel[at + j * LANES + i] = X[start + i * stride + j] in float64, for i, j below SQUARE."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        vector, half = ir.VectorType(ir.DoubleType(), SQUARE), SQUARE // 2
        source = _address(context, builder, X, *args[2:4])
        target = _address(context, builder, panel, *args[:2])

        def row_of(first: Any, step: Any, number: int) -> Any:
            address = builder.gep(first, [builder.mul(step, _INT(number))])
            return builder.bitcast(address, vector.as_pointer())

        places = (row_of(source, args[4], i) for i in range(SQUARE))
        rows = [builder.load(place, align=4, typ=vector) for place in places]
        zips = ([first + i // 2 + i % 2 * SQUARE for i in range(SQUARE)] for first in (0, half))
        masks = [ir.Constant(ir.VectorType(_WORD, SQUARE), lanes) for lanes in zips]
        for _ in range(half.bit_length()):  # each perfect shuffle moves one bit from row to lane
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for j, row in enumerate(rows):
            builder.store(row, row_of(target, _INT(LANES), j), align=4)

    assert panel.dtype == X.dtype == types.float64 and X.layout == "C"
    return types.void(panel, types.intp, X, types.intp, types.intp), emit


@intrinsic
def add_rows(_: Any, tile: Any) -> Any:
    """The sum of a tile's rows, as one row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows = _rows(context, builder, tile, tile, args[0])
        while len(rows) > 1:
            rows = [*rows[2:], builder.fadd(rows[0], rows[1])]
        return cgutils.pack_array(builder, rows)

    return _TileType(tile.dtype, 1)(tile), emit


@intrinsic
def add_lanes(_: Any, row: Any) -> Any:
    """The sum of one row's lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        total, lanes = builder.extract_value(args[0], 0), row.lanes
        while lanes := lanes // 2:
            halves = (list(range(start, start + lanes)) for start in (0, lanes))
            masks = (ir.Constant(ir.VectorType(_WORD, lanes), half) for half in halves)
            total = builder.fadd(*(builder.shuffle_vector(total, total, mask) for mask in masks))
        return builder.extract_element(total, _WORD(0))

    return row.dtype(row), emit


@intrinsic
def largest_lane(_: Any, row: Any) -> Any:
    """The largest value in one row."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.{row.suffix}"
        return _call(builder, name, row.vector.element, builder.extract_value(args[0], 0))

    return row.dtype(row), emit


@intrinsic
def not_above(_: Any, tile: Any, limit: Any) -> Any:
    """A bit mask of the lanes in which some row is at or below its limit, or is NaN."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        rows = _rows(context, builder, tile, tile, args[0])
        limits = _rows(context, builder, tile, limit, args[1])
        masks = [builder.fcmp_unordered("<=", *pair) for pair in zip(rows, limits, strict=True)]
        while len(masks) > 1:
            masks = [*masks[2:], builder.or_(masks[0], masks[1])]
        return builder.zext(builder.bitcast(masks[0], ir.IntType(tile.lanes)), _INT)

    return types.int64(tile, limit), emit


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The first lane of a mask that is not empty."""
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line of `array[at]`, which need not exist."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(3), _WORD(1))

    return types.void(array, types.intp), emit
