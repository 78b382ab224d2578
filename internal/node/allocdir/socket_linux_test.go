package allocdir

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/assert"
)

func TestAPISocketTakesALongPathAndFollowsNoLink(t *testing.T) {
	dir, outside := Dir(filepath.Join(t.TempDir(), strings.Repeat("long", 40))), t.TempDir()
	assert.NoError(t, errors.Join(dir.Build(), dir.BuildTask("t")))
	secrets := dir.Task("t").Secrets
	t.Chdir(secrets)
	for range 2 { // the second as a new agent would
		listener, err := dir.ListenAPI("t")
		assert.NoError(t, err)
		conn, err := net.Dial("unix", APISocket)
		assert.NoError(t, err)
		_, _ = conn.Close(), listener.Close()
	}

	assert.NoError(t, errors.Join(os.RemoveAll(secrets), os.Symlink(outside, secrets)))
	_, err := dir.ListenAPI("t")
	if made, _ := os.ReadDir(outside); err == nil || len(made) > 0 {
		t.Errorf("a link out of the folder gave the error %v, and made %v", err, made)
	}
}
