package state

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/codec"
	"github.com/drover-project/drover/internal/codec/codectest"
	"github.com/drover-project/drover/internal/model"
	"github.com/drover-project/drover/internal/node/store"
)

var release = flag.String("release", "", "first write the records of this `version` to testdata")

// storedTypes names what a server and a node store, each as a pointer to a zero value.
func storedTypes() map[string]any {
	types := map[string]any{"node allocation": new(store.Alloc), "node identity": new(model.NodeIdentity), "task event": new(model.TaskEvent)}
	for id, table := range tables {
		if table != nil {
			types[fmt.Sprint("table ", id)] = table.(interface{ newOp() any }).newOp()
		}
	}
	return types
}

func (*Table[K, R]) newOp() any { return new(op[K, R]) }

func TestEveryFieldThatAReleaseStoredIsRead(t *testing.T) {
	if *release != "" {
		records := storedTypes()
		for _, record := range records {
			codectest.Fill(record)
		}
		data, err := codec.Marshal(records)
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join("testdata", "records-"+*release+".cbor"), data, 0o644))
	}
	files, err := filepath.Glob("testdata/records-*.cbor")
	if assert.NoError(t, err); len(files) == 0 {
		t.Fatal("there are no records of any release")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		assert.NoError(t, err)
		var records map[string]codec.Raw
		assert.NoError(t, codec.Unmarshal(data, &records))
		types := storedTypes()
		for name, stored := range records {
			if types[name] == nil {
				t.Errorf("%s: nothing reads %s", file, name)
				continue
			}
			assert.NoError(t, codec.Unmarshal(stored, types[name]))
			again, err := codec.Marshal(types[name])
			assert.NoError(t, err)
			var old, now any
			assert.NoError(t, codec.Unmarshal(stored, &old))
			assert.NoError(t, codec.Unmarshal(again, &now))
			for _, loss := range codectest.Lost(name, old, now) {
				t.Errorf("%s: %s (%s)", file, loss, reflect.TypeOf(types[name]))
			}
		}
	}
}
