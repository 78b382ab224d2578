package auditlog

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/drover-project/drover/internal/api"
	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/config"
)

func open(t *testing.T, sink config.AuditSink) *Log {
	sink.Path, sink.Permissions = filepath.Join(t.TempDir(), "audit.log"), 0o600
	l, err := Open(&config.Audit{Enabled: true, Sink: sink}, slog.New(slog.DiscardHandler))
	assert.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

func request(l *Log, id string) *Record {
	r := l.Record("PUT", "/v1/jobs")
	r.ID = id
	return r
}

func recent(t *testing.T, l *Log, q Query) (found []string) {
	entries, _, err := l.Recent(q)
	assert.NoError(t, err)
	for _, entry := range entries {
		found = append(found, entry.Payload.ID+" "+entry.Payload.Stage)
	}
	return found
}

func TestEachRequestIsReadOnceAcrossChunksAndFiles(t *testing.T) {
	l := open(t, config.AuditSink{RotateBytes: 3 * chunkBytes, RotateMaxFiles: 2})
	var want []string
	for i := range 2000 {
		r := request(l, strconv.Itoa(i))
		assert.NoError(t, r.Receive(false))
		if i%7 != 0 {
			r.Complete(api.AuditResponse{StatusCode: 200})
		}
		want = append(want, r.ID+" "+r.Stage)
	}
	slices.Reverse(want)
	if got := recent(t, l, Query{Limit: 450}); !slices.Equal(got, want[:450]) {
		t.Errorf("got %d entries: %v", len(got), got)
	}
	if got := recent(t, l, Query{Limit: 9, Text: "1998"}); !slices.Contains(got, want[1]) {
		t.Errorf("a search found %v", got)
	}
	if kept := l.file.Rotated(); len(kept) != 2 {
		t.Errorf("kept %v", kept)
	}
}

func TestAResultThatCannotBeWrittenIsKeptAndHoldsBackOtherRequests(t *testing.T) {
	for guarantee, want := range map[string][]string{
		"enforced": {"3 " + api.AuditReceived, "1 " + api.AuditComplete}, "best-effort": {"3 " + api.AuditReceived},
	} {
		l := open(t, config.AuditSink{DeliveryGuarantee: guarantee})
		first := request(l, "1")
		assert.NoError(t, first.Receive(true))
		assert.NoError(t, errors.Join(os.Remove(l.file.Path), os.Mkdir(l.file.Path, 0o700)))
		first.Complete(api.AuditResponse{StatusCode: 200})
		if err := request(l, "2").Receive(true); (err != nil) != l.Enforced() {
			t.Errorf("%s: with no file, a request got %v", guarantee, err)
		}
		assert.NoError(t, os.Remove(l.file.Path))
		assert.NoError(t, request(l, "3").Receive(true))
		if got := recent(t, l, Query{Limit: 9}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", guarantee, got, want)
		}
	}
}
