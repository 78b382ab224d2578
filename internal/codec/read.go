package codec

import (
	"bytes"
	"hash/maphash"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// reader reads what a writer makes. Its methods report false at anything else, such as a field that
// is unknown or out of order, or damage. The library then starts again, and has the last word.
type reader struct {
	data  []byte
	at    int // in data
	depth int
	// Most short texts are the same in many records: a status, a job's name, an attribute. Those share their memory.
	texts [4096]string
}

const maxSharedText = 64

var (
	readers  = sync.Pool{New: func() any { return new(reader) }}
	textSeed = maphash.MakeSeed()
)

// head reads the number of an item of one major type.
func (r *reader) head(major byte) (n uint64, ok bool) {
	rest := r.data[r.at:]
	if len(rest) == 0 || rest[0]&majorMask != major {
		return 0, false
	}
	n, size := uint64(rest[0]&^majorMask), 0
	if n >= inOneByte {
		if size = 1 << (n - inOneByte); size > 8 || size >= len(rest) {
			return 0, false
		}
		n = 0
		for _, b := range rest[1 : 1+size] {
			n = n<<8 | uint64(b)
		}
	}
	r.at += 1 + size
	return n, true
}

// length is head for a count of bytes or items, which cannot be more than there are bytes.
func (r *reader) length(major byte) (int, bool) {
	n, ok := r.head(major)
	return int(n), ok && n <= uint64(len(r.data)-r.at)
}

func (r *reader) content(major byte) (content []byte, ok bool) {
	n, ok := r.length(major)
	if ok {
		content, r.at = r.data[r.at:r.at+n], r.at+n
	}
	return content, ok
}

// skip passes an item if it is the next.
func (r *reader) skip(item byte) bool {
	next := r.at < len(r.data) && r.data[r.at] == item
	if next {
		r.at++
	}
	return next
}

func (r *reader) share(content []byte) string {
	if len(content) == 0 || len(content) > maxSharedText {
		return string(content)
	}
	known := &r.texts[maphash.Bytes(textSeed, content)%uint64(len(r.texts))]
	if *known != string(content) {
		*known = string(content)
	}
	return *known
}

func (r *reader) read(p *plan, at unsafe.Pointer) bool {
	if p.shape.mayBeNil() && r.skip(itemNull) {
		if *(*unsafe.Pointer)(at) != nil {
			p.value(at).SetZero()
		}
		return true
	}
	switch p.shape {
	case boolean:
		*(*bool)(at) = r.skip(itemTrue)
		return *(*bool)(at) || r.skip(itemFalse)
	case signed, unsigned:
		return r.readNumber(p, at)
	case text:
		content, ok := r.content(majorText)
		*(*string)(at) = r.share(content)
		return ok
	case byteList:
		content, ok := r.content(majorBytes)
		if !p.borrowed {
			content = bytes.Clone(content)
		}
		*(*[]byte)(at) = slices.Clip(content)
		return ok
	case byteArray:
		content, ok := r.content(majorBytes)
		return ok && len(content) == int(p.size) && copy(unsafe.Slice((*byte)(at), p.size), content) == len(content)
	case other:
		rest, err := decoder.UnmarshalFirst(r.data[r.at:], reflect.NewAt(p.of, at).Interface())
		r.at = len(r.data) - len(rest)
		return err == nil
	default:
		r.depth++
		ok := r.depth < maxDepth && r.readParts(p, at)
		r.depth--
		return ok
	}
}

func (r *reader) readNumber(p *plan, at unsafe.Pointer) bool {
	n, ok := r.head(majorUnsigned)
	bits := n
	if !ok && p.shape == signed {
		n, ok = r.head(majorNegative)
		bits = ^n
	}
	if ok = ok && n <= p.largest(); ok {
		p.storeNumber(at, bits)
	}
	return ok
}

func (r *reader) readParts(p *plan, at unsafe.Pointer) bool {
	switch p.shape {
	case pointer:
		target := (*unsafe.Pointer)(at)
		if *target == nil {
			*target = reflect.New(p.elem.of).UnsafePointer()
		}
		return r.read(p.elem, *target)
	case record:
		return r.readRecord(p, at)
	case tuple:
		n, ok := r.length(majorArray)
		ok = ok && n == len(p.fields)
		for i := 0; ok && i < n; i++ {
			ok = r.read(p.fields[i].plan, unsafe.Add(at, p.fields[i].offset))
		}
		return ok
	case dictionary:
		return r.readMap(p, p.value(at))
	default:
		return r.readList(p, p.value(at))
	}
}

func (r *reader) readRecord(p *plan, at unsafe.Pointer) bool {
	left, ok := r.length(majorMap)
	for i := 0; ok && left > 0 && i < len(p.fields); i++ {
		f := &p.fields[i]
		if rest, n := r.data[r.at:], len(f.key); len(rest) > n && rest[0] == f.key[0] && (n == 1 || string(rest[:n]) == f.key) {
			r.at, left = r.at+n, left-1
			ok = r.read(f.plan, unsafe.Add(at, f.offset))
		}
	}
	return ok && left == 0
}

func (r *reader) readList(p *plan, v reflect.Value) bool {
	n, ok := r.length(majorArray)
	if !ok {
		return false
	} else if v.SetZero(); n == 0 {
		v.Set(reflect.MakeSlice(p.of, 0, 0))
	}
	v.Grow(n)
	v.SetLen(n)
	for i, first := 0, v.UnsafePointer(); ok && i < n; i++ {
		ok = r.read(p.elem, unsafe.Add(first, uintptr(i)*p.elem.size))
	}
	return ok
}

func (r *reader) readMap(p *plan, v reflect.Value) bool {
	n, ok := r.length(majorMap)
	if !ok {
		return false
	} else if v.IsNil() {
		v.Set(reflect.MakeMapWithSize(p.of, n))
	}
	key, value := reflect.New(p.key.of), reflect.New(p.elem.of)
	for range n {
		if value.Elem().SetZero(); !r.read(p.key, key.UnsafePointer()) || !r.read(p.elem, value.UnsafePointer()) {
			return false
		}
		v.SetMapIndex(key.Elem(), value.Elem())
	}
	return true
}
