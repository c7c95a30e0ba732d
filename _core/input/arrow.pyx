"""Reading Arrow's C stream interface, which pyarrow and polars both offer without copying."""

import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.string cimport memcmp, memcpy


# The three structures of Arrow's specification.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowStream:
    int (*get_schema)(ArrowStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowStream*) noexcept
    void (*release)(ArrowStream*) noexcept
    void* private_data

cdef struct Text:
    const char* start
    int64_t size

cdef struct Slot:
    Text text
    uint64_t head
    uint64_t tail
    int64_t number  # The code plus one, so that a zeroed slot is free.

cdef uint64_t MIXER = 0x9E3779B97F4A7C15

cdef enum:
    # Smaller tables are kept nearly empty, since a second probe is a mispredicted branch.
    SPARSE_BITS = 12


cdef class Reader:
    """The chunks of a stream, each valid until the next is asked for."""

    cdef object capsule
    cdef ArrowStream* stream
    cdef ArrowSchema schema
    cdef ArrowArray chunk

    def __cinit__(self, data):
        self.capsule = data.__arrow_c_stream__()
        self.stream = <ArrowStream*>PyCapsule_GetPointer(self.capsule, "arrow_array_stream")
        if self.stream.get_schema(self.stream, &self.schema):
            raise ValueError("The type of the Arrow data could not be read.")

    cdef bint advance(self) except -1:
        if self.chunk.release != NULL:
            self.chunk.release(&self.chunk)
        if self.stream.get_next(self.stream, &self.chunk):
            raise ValueError("The Arrow data could not be read.")
        return self.chunk.release != NULL

    def __dealloc__(self):
        if self.chunk.release != NULL:
            self.chunk.release(&self.chunk)
        if self.schema.release != NULL:
            self.schema.release(&self.schema)


cdef inline bint bit_at(const void* bits, int64_t i) noexcept:
    return ((<const uint8_t*>bits)[i >> 3] >> (i & 7)) & 1


cdef inline bint is_null(const ArrowArray* array, int64_t i) noexcept:
    return array.null_count != 0 and array.buffers[0] != NULL and not bit_at(array.buffers[0], i)


cdef inline bint is_text(const char* format) noexcept:
    return format[0] == b"u" or format[0] == b"U" or (format[0] == b"v" and format[1] == b"u")


cdef inline Text text_at(const ArrowArray* array, char layout, int64_t i) noexcept:
    cdef const int32_t* narrow = <const int32_t*>array.buffers[1]
    cdef const int64_t* wide = <const int64_t*>array.buffers[1]
    if layout == b"U":
        return Text(<const char*>array.buffers[2] + wide[i], wide[i + 1] - wide[i])
    if layout == b"u":
        return Text(<const char*>array.buffers[2] + narrow[i], narrow[i + 1] - narrow[i])
    # A view is a size, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
    narrow += 4 * i
    if narrow[0] <= 12:
        return Text(<const char*>(narrow + 1), narrow[0])
    return Text(<const char*>array.buffers[2 + narrow[2]] + narrow[3], narrow[0])


cdef inline uint64_t load(const char* start, size_t size) noexcept:
    cdef uint64_t word = 0
    memcpy(&word, start, size)
    return word


cdef inline Slot describe(Text text) noexcept:
    """The two ends of a text, which with its size identify it up to 16 bytes."""
    cdef const char* start = text.start
    cdef int64_t size = text.size
    cdef int64_t second = min(size - 4, <int64_t>4), third = max(size - 8, <int64_t>0)
    cdef uint64_t head
    if size >= 4:  # In fours, since a branch at eight bytes would often be mispredicted.
        head = load(start, 4) << 32 | load(start + second, 4)
        return Slot(text, head, load(start + third, 4) << 32 | load(start + size - 4, 4), 0)
    if size > 0:
        return Slot(
            text, load(start, 1) << 8 | load(start + size // 2, 1), load(start + size - 1, 1), 0
        )
    return Slot(text, 0, 0, 0)


cdef inline uint64_t mix(uint64_t state, uint64_t word) noexcept:
    state = (state ^ word) * MIXER
    return state ^ (state >> 32)


cdef inline Slot* find(Slot* slots, int n_bits, const Slot* key) noexcept:
    """The slot that holds the key, or the free one where it belongs."""
    cdef int64_t size = key.text.size, at = 8
    cdef uint64_t state = mix(size * MIXER, key.head)
    while at < size - 8:
        state = mix(state, load(key.text.start + at, 8))
        at += 8
    cdef uint64_t place = (mix(state, key.tail) * MIXER) >> (64 - n_bits)
    cdef Slot* slot = slots + place
    while slot.number and not (
        slot.head == key.head
        and slot.tail == key.tail
        and slot.text.size == size
        and (size <= 16 or memcmp(slot.text.start, key.text.start, size) == 0)
    ):
        place = (place + 1) & ((<uint64_t>1 << n_bits) - 1)
        slot = slots + place
    return slot


cdef class Levels:
    """A hash table of distinct texts, at most half full."""

    cdef list texts  # Copies as bytes, since the slots outlive a chunk.
    cdef uint64_t[::1] memory
    cdef Slot* slots
    cdef int n_bits

    def __cinit__(self):
        self.texts = []
        self.allocate(8)

    cdef int allocate(self, int n_bits) except -1:
        self.memory = np.zeros((sizeof(Slot) // 8) << n_bits, np.uint64)
        self.slots = <Slot*>&self.memory[0]
        self.n_bits = n_bits
        return 0

    cdef int64_t add(self, Slot* free, Slot key) except -1:
        if key.text.size < 0:
            raise ValueError("The Arrow data is not valid: its offsets decrease.")
        text = PyBytes_FromStringAndSize(key.text.start, key.text.size)
        self.texts.append(text)
        key.text.start = PyBytes_AS_STRING(text)
        key.number = len(self.texts)
        free[0] = key
        if key.number >> (self.n_bits - (4 if self.n_bits < SPARSE_BITS else 1)):
            self.grow()
        return key.number - 1

    cdef int grow(self) except -1:
        cdef uint64_t[::1] old_memory = self.memory
        cdef Slot* old = <Slot*>&old_memory[0]
        cdef int64_t i, n_slots = <int64_t>1 << self.n_bits
        self.allocate(self.n_bits + 1)
        for i in range(n_slots):
            if old[i].number:
                find(self.slots, self.n_bits, old + i)[0] = old[i]
        return 0


def factorize_text(column):
    """Number a column's strings in order of appearance, with -1 for null. Returns them too."""
    cdef Reader reader = Reader(column)
    if not is_text(reader.schema.format):
        raise TypeError("The Arrow column does not hold strings.")
    codes = np.empty(len(column), np.intp)
    cdef Py_ssize_t[::1] out = codes
    cdef Levels levels = Levels()
    cdef char layout = reader.schema.format[0]
    cdef int64_t i, row = 0
    cdef ArrowArray chunk
    cdef Slot key
    cdef Slot* slot
    while reader.advance():
        chunk = reader.chunk
        if row + chunk.length > out.shape[0]:
            raise RuntimeError("The column grew while it was read.")
        for i in range(chunk.offset, chunk.offset + chunk.length):
            if is_null(&chunk, i):
                out[row] = -1
            else:
                key = describe(text_at(&chunk, layout, i))
                slot = find(levels.slots, levels.n_bits, &key)
                out[row] = slot.number - 1 if slot.number else levels.add(slot, key)
            row += 1
    return codes[:row], [(<bytes>text).decode() for text in levels.texts]


def first_row(table):
    """A table's column names, and its first row with NotImplemented for less common types."""
    cdef Reader reader = Reader(table)
    cdef ArrowSchema** fields = reader.schema.children
    cdef int64_t j, n_columns = reader.schema.n_children
    while reader.advance():
        if reader.chunk.length:
            return [fields[j].name.decode() for j in range(n_columns)], [
                value_at(fields[j], reader.chunk.children[j], reader.chunk.offset)
                for j in range(n_columns)
            ]
    raise ValueError("The table has no rows.")


cdef object value_at(const ArrowSchema* field, const ArrowArray* array, int64_t row):
    cdef char layout = field.format[0]
    cdef int64_t i = array.offset + row
    cdef Text text
    # Nested and extension types lay out or mean their buffers differently.
    if layout == b"+" or field.metadata != NULL:
        return NotImplemented
    if layout == b"n" or is_null(array, i):
        return None
    if is_text(field.format):
        text = text_at(array, layout, i)
        return text.start[:text.size].decode()
    number = number_at(array.buffers[1], layout, i)
    if field.dictionary == NULL:
        return number
    if not 0 <= number < array.dictionary.length:
        return NotImplemented
    return value_at(field.dictionary, array.dictionary, number)


cdef object number_at(const void* values, char layout, int64_t i):
    if layout == b"g":
        return (<const double*>values)[i]
    if layout == b"f":
        return np.float32((<const float*>values)[i])
    if layout == b"b":
        return bit_at(values, i)
    if layout == b"l":
        return (<const int64_t*>values)[i]
    if layout == b"i":
        return (<const int32_t*>values)[i]
    if layout == b"s":
        return (<const int16_t*>values)[i]
    if layout == b"c":
        return (<const int8_t*>values)[i]
    if layout == b"L":
        return (<const uint64_t*>values)[i]
    if layout == b"I":
        return (<const uint32_t*>values)[i]
    if layout == b"S":
        return (<const uint16_t*>values)[i]
    if layout == b"C":
        return (<const uint8_t*>values)[i]
    return NotImplemented
