package codec

import (
	"cmp"
	"encoding"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/fxamacker/cbor/v2"
)

// plan is what has been worked out once about a type, so that its values take few steps.
// It is only ever used with the address of a value of that very type.
type plan struct {
	of     reflect.Type
	size   uintptr
	shape  shape
	key    *plan // of a map
	elem   *plan // of a map, a list or a pointer
	fields []field
	// borrowed is set for a byteList that is not copied when it is read.
	borrowed bool
}

type shape uint8

const (
	other shape = iota // left to the library
	boolean
	signed
	unsigned
	text
	byteArray
	record // a struct, written as a map
	tuple  // a struct, written as an array
	byteList
	list
	dictionary
	pointer
)

// mayBeNil holds for the shapes that begin with an address.
func (s shape) mayBeNil() bool { return s >= byteList }

type field struct {
	*plan
	offset              uintptr
	key                 string // encoded
	omitEmpty, omitZero bool
}

func (p *plan) value(at unsafe.Pointer) reflect.Value { return reflect.NewAt(p.of, at).Elem() }

// items sees a list of any type as its address and its length. They are not bytes.
func items(at unsafe.Pointer) (first unsafe.Pointer, n int) {
	list := *(*[]byte)(at)
	return unsafe.Pointer(unsafe.SliceData(list)), len(list)
}

// loadNumber and storeNumber take the bits of a number of any size. Any sign is not extended.
func (p *plan) loadNumber(at unsafe.Pointer) uint64 {
	switch p.size {
	case 1:
		return uint64(*(*uint8)(at))
	case 2:
		return uint64(*(*uint16)(at))
	case 4:
		return uint64(*(*uint32)(at))
	}
	return *(*uint64)(at)
}

func (p *plan) storeNumber(at unsafe.Pointer, n uint64) {
	switch p.size {
	case 1:
		*(*uint8)(at) = uint8(n)
	case 2:
		*(*uint16)(at) = uint16(n)
	case 4:
		*(*uint32)(at) = uint32(n)
	default:
		*(*uint64)(at) = n
	}
}

// largest is the highest number that the type holds.
func (p *plan) largest() uint64 {
	if p.shape == signed {
		return math.MaxInt64 >> (64 - 8*p.size)
	}
	return math.MaxUint64 >> (64 - 8*p.size)
}

var (
	plans    sync.Map // by reflect.Type, each complete
	planning sync.Mutex
	allBegun = planner{}
)

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan)
	}
	planning.Lock()
	defer planning.Unlock()
	p := allBegun.plan(t)
	plans.Store(t, p)
	return p
}

// planner holds the plans under way too, since a type may contain itself.
type planner map[reflect.Type]*plan

func (begun planner) plan(t reflect.Type) *plan {
	if begun[t] != nil {
		return begun[t]
	}
	p := &plan{of: t, size: t.Size()}
	if begun[t] = p; encodesItself(t) {
		return p
	}
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		p.shape = boolean
	case kind >= reflect.Int && kind <= reflect.Int64:
		p.shape = signed
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		p.shape = unsigned
	case kind == reflect.String:
		p.shape = text
	case kind == reflect.Array && t.Elem().Kind() == reflect.Uint8:
		p.shape = byteArray
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		p.shape, p.borrowed = byteList, t == reflect.TypeFor[Borrowed]()
	case kind == reflect.Slice:
		p.shape = list
		p.elem = begun.plan(t.Elem())
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		p.shape = dictionary
		p.key, p.elem = begun.plan(t.Key()), begun.plan(t.Elem())
	case kind == reflect.Pointer:
		p.shape = pointer
		p.elem = begun.plan(t.Elem())
	case kind == reflect.Struct:
		if p.shape = record; !begun.addFields(p, t, 0) {
			p.shape = other
		}
	}
	return p
}

func encodesItself(t reflect.Type) bool {
	return t.PkgPath() == "math/big" || t.PkgPath() == reflect.TypeFor[Raw]().PkgPath() ||
		has[cbor.Marshaler](t) || has[cbor.Unmarshaler](t) || has[encoding.BinaryMarshaler](t) || has[encoding.BinaryUnmarshaler](t)
}

func judgesZero(t reflect.Type) bool {
	return has[zeroer](t) || t.Implements(reflect.TypeFor[zeroer]())
}

type zeroer interface{ IsZero() bool }

func has[Methods any](t reflect.Type) bool {
	// To make the type of a pointer is slow, and one to a type with no name has methods only by embedding.
	return (t.PkgPath() != "" || t.Kind() == reflect.Struct) && reflect.PointerTo(t).Implements(reflect.TypeFor[Methods]())
}

// addFields reports false if the struct needs any of the library's rarer rules.
func (begun planner) addFields(p *plan, t reflect.Type, within uintptr) bool {
	for declared := range t.Fields() {
		tag := cmp.Or(declared.Tag.Get("cbor"), declared.Tag.Get("json"))
		options, offset := strings.Split(tag, ","), within+declared.Offset
		switch {
		case declared.Name == "_" && tag == ",toarray" && t == p.of:
			p.shape = tuple
			continue
		case declared.Name == "_", declared.Anonymous && !declared.IsExported():
			return false
		case tag == "-", !declared.IsExported():
			continue
		case declared.Anonymous:
			if tag != "" || declared.Type.Kind() != reflect.Struct || !begun.addFields(p, declared.Type, offset) {
				return false
			}
			continue
		}
		name, options := cmp.Or(options[0], declared.Name), options[1:]
		f := field{
			plan: begun.plan(declared.Type), offset: offset, key: string(appendHead(nil, majorText, uint64(len(name)))) + name,
			omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero"),
		}
		if slices.Contains(options, "keyasint") {
			number, err := strconv.ParseUint(name, 10, 31)
			if err != nil {
				return false
			}
			f.key = string(appendHead(nil, majorUnsigned, number))
		}
		if (f.omitEmpty || f.omitZero) && (f.shape == other || f.size == 0) || f.omitZero && f.shape != byteArray && judgesZero(f.of) ||
			slices.ContainsFunc(p.fields, func(earlier field) bool { return earlier.key == f.key }) {
			return false
		}
		p.fields = append(p.fields, f)
	}
	return true
}
