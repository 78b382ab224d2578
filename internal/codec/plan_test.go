package codec_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/codec/codectest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

type Inner struct{ Name, Own string }

// oddities has what the records have little or none of.
type oddities struct {
	Small    int8
	Float    float64
	When     *time.Time
	Raw      codec.Raw
	Skipped  string `json:"-"`
	Renamed  string `json:"other,omitempty"`
	Numbered map[int]string
	Pairs    [2]int
	Lists    map[string][][]byte
	Twice    **string
	Self     []*oddities
	Tuple    struct {
		_    struct{} `cbor:",toarray"`
		A, B uint16   `cbor:",omitempty"`
	}
	Clash struct {
		Inner
		Name string
	}
	Optional struct {
		Float float32   `cbor:",omitempty"`
		When  time.Time `cbor:",omitzero"`
		*Inner
	}
}

var types = []reflect.Type{
	reflect.TypeFor[model.Allocation](), reflect.TypeFor[model.Job](), reflect.TypeFor[model.Node](), reflect.TypeFor[model.Evaluation](),
	reflect.TypeFor[model.JobState](), reflect.TypeFor[model.Deployment](), reflect.TypeFor[model.CSIVolume](), reflect.TypeFor[model.ACLToken](),
	reflect.TypeFor[model.AuthMethod](), reflect.TypeFor[[]model.TaskEvent](), reflect.TypeFor[store.Alloc](), reflect.TypeFor[oddities](),
}

// sample returns a pointer to a value with some fields zero and some empty, and numbers and texts of every size.
func sample(t reflect.Type, seed uint64) any {
	v := reflect.New(t)
	codectest.Fill(v.Interface())
	vary(v.Elem(), rand.New(rand.NewPCG(seed, 0)))
	return v.Interface()
}

func vary(v reflect.Value, rng *rand.Rand) {
	switch kind, bits := v.Kind(), rng.Uint64()>>rng.IntN(64); {
	case !v.CanSet():
	case rng.IntN(8) == 0 || v.Type() == reflect.TypeFor[codec.Raw]():
		v.SetZero()
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			vary(field, rng)
		}
	case kind == reflect.Pointer && !v.IsNil():
		vary(v.Elem(), rng)
	case kind == reflect.Slice && v.Len() > 0:
		vary(v.Index(0), rng)
		v.Set(reflect.AppendSlice(v, v).Slice(0, rng.IntN(3)))
	case kind == reflect.Map && rng.IntN(4) == 0:
		v.Clear()
	case kind == reflect.String:
		v.SetString(strings.Repeat("é\xff"[:1+rng.IntN(3)], int(bits%300)))
	case v.CanInt():
		v.SetInt(int64(bits) ^ -int64(rng.IntN(2)))
	case v.CanUint():
		v.SetUint(bits)
	}
}

func TestPlansWriteAndReadAsTheLibraryDoes(t *testing.T) {
	for _, of := range types {
		for seed := range uint64(100) {
			value := sample(of, seed)
			want, err := codec.LibraryMarshal(value)
			assert.NoError(t, err)
			if got, err := codec.Marshal(value); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%v, seed %d: wrote %x, %v; want %x", of, seed, got, err, want)
			}
			if _, ok := codec.ReadByPlan(want, reflect.New(of).Interface()); !ok {
				t.Fatalf("%v, seed %d: the plan cannot read what it wrote", of, seed)
			}
			compareReading(t, of, want)
		}
	}
}

func TestPlansReadDamageAsTheLibraryDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, of := range types {
		for seed := range uint64(200) {
			data, _ := codec.Marshal(sample(of, seed))
			compareReading(t, of, data[:rng.IntN(len(data))])
			compareReading(t, of, append(bytes.Clone(data), 0))
			for range 5 {
				data[rng.IntN(len(data))] = byte(rng.Uint32())
				compareReading(t, of, data)
			}
		}
	}
}

func FuzzPlans(f *testing.F) {
	for i, of := range types {
		data, _ := codec.Marshal(sample(of, 1))
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		// The last has floats, and NaN equals nothing.
		compareReading(t, types[int(which)%(len(types)-1)], data)
	})
}

func compareReading(t *testing.T, of reflect.Type, data []byte) {
	t.Helper()
	got, want, lent := reflect.New(of).Interface(), reflect.New(of).Interface(), bytes.Clone(data)
	err, wantErr := codec.Unmarshal(lent, got), codec.LibraryUnmarshal(data, want)
	if clear(lent); (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%v from %x: read %+v, %v; want %+v, %v", of, data, got, err, want, wantErr)
	}
}

func BenchmarkAllocation(b *testing.B) {
	alloc := &model.Allocation{
		ID: model.NewID[model.AllocID](), Job: model.JobRef{Namespace: "default", ID: "web", Index: 7}, Group: "app", NodeName: "node-1",
		Size: model.Amount{CPU: 100, MemoryMB: 300, DiskMB: 300}, Desired: model.DesiredRun, CreateTime: 1 << 60, ModifyTime: 1 << 60,
		Observed: model.AllocObserved{Status: model.AllocRunning, Tasks: []model.TaskState{{Name: "app", Phase: model.TaskRunning, Events: make([]byte, 150)}}},
	}
	data, _ := codec.Marshal(alloc)
	for name, work := range map[string]func(){
		"write/plan":    func() { _, _ = codec.Marshal(alloc) },
		"write/library": func() { _, _ = codec.LibraryMarshal(alloc) },
		"read/plan":     func() { _ = codec.Unmarshal(data, new(model.Allocation)) },
		"read/library":  func() { _ = codec.LibraryUnmarshal(data, new(model.Allocation)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
