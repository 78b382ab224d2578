// Package codec is the one binary encoding, CBOR, of the log, snapshots, the
// link and the node's database.
//
// Whatever it writes it must read back, or one record would poison the log. So
// the library's limits on reading are lifted, and input is bounded where it
// enters: at the API and in the link's frames.
//
// The library defines the format, but works out afresh for each value what its type needs.
// So plain types go by a plan, about twice as fast, and tests hold the two to the same results.
package codec

import (
	"bytes"
	"io"
	"math"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Raw is a value that is already encoded.
type Raw = cbor.RawMessage

// Borrowed is bytes that are not copied when they are read, and so last only as long as the input.
type Borrowed []byte

const maxDepth = 256

var (
	encoder = must(cbor.EncOptions{
		Time:      cbor.TimeRFC3339NanoUTC,
		OmitEmpty: cbor.OmitEmptyGoValue, // a pointer to zero is a setting, not an absence
	}.EncMode())
	decoder = must(cbor.DecOptions{
		MaxNestedLevels:   maxDepth,
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	}.DecMode())
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes a value.
func Marshal(value any) ([]byte, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	err := Append(buffer, value)
	return bytes.Clone(buffer.Bytes()), err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Append encodes a value at the end of a buffer.
func Append(buffer *bytes.Buffer, value any) error {
	data, err := appendValue(buffer.Bytes(), value)
	if err == nil {
		*buffer = *bytes.NewBuffer(data) // to write what has outgrown the buffer would grow it a second time
	}
	return err
}

func appendValue(data []byte, value any) ([]byte, error) {
	v := reflect.ValueOf(value)
	if value == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return append(data, itemNull), nil
	} else if v.Kind() != reflect.Pointer {
		v = reflect.New(v.Type())
		v.Elem().Set(reflect.ValueOf(value))
	}
	var w writer
	data = w.write(data, planOf(v.Type().Elem()), v.UnsafePointer())
	return data, w.err
}

// Unmarshal decodes one value into an empty one. The result shares no memory with data, but for what is Borrowed.
func Unmarshal(data []byte, value any) error {
	if rest, ok := readByPlan(data, value); ok && len(rest) == 0 {
		return nil
	}
	return decoder.Unmarshal(data, value)
}

// Next decodes the first of several values and returns the rest.
func Next(data []byte, value any) (rest []byte, err error) {
	if rest, ok := readByPlan(data, value); ok {
		return rest, nil
	}
	return decoder.UnmarshalFirst(data, value)
}

func readByPlan(data []byte, value any) (rest []byte, ok bool) {
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, false
	}
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.data, r.at, r.depth = data, 0, 0
	ok = r.read(planOf(v.Type().Elem()), v.UnsafePointer())
	r.data = nil
	return data[r.at:], ok
}

// NewDecoder reads a stream of values.
func NewDecoder(r io.Reader) *cbor.Decoder { return decoder.NewDecoder(r) }
