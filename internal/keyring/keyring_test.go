package keyring

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/drover-project/drover/internal/assert"
	"github.com/drover-project/drover/internal/model"
)

func TestVariableNeedsItsNameAndTheKeyFile(t *testing.T) {
	dir, items := t.TempDir(), map[string]string{"password": "caf\u00e9 \xff"}
	ring := assert.Must(Open(dir))
	key, v := assert.Must(ring.NewRootKey(nil)), &model.Variable{Namespace: "default", Path: "db"}
	assert.NoError(t, ring.Encrypt(key, v, items))
	if got := assert.Must(assert.Must(Open(dir)).Decrypt(key, v)); !maps.Equal(got, items) {
		t.Errorf("after a restart the items are %q", got)
	}
	moved := *v
	moved.Path = "public"
	if _, err := ring.Decrypt(key, &moved); err == nil {
		t.Error("items were read under another path")
	}

	elsewhere := t.TempDir()
	other := assert.Must(Open(elsewhere))
	if _, err := other.Decrypt(key, v); !errors.Is(err, ErrMissing) {
		t.Errorf("without the file: %v", err)
	}
	saved := "\ufeff" + strings.ReplaceAll(string(assert.Must(os.ReadFile(filepath.Join(dir, FileName)))), "\n", "\r\n")
	assert.NoError(t, os.WriteFile(filepath.Join(elsewhere, FileName), []byte(saved), 0o600))
	if got := assert.Must(other.Decrypt(key, v)); !maps.Equal(got, items) {
		t.Errorf("with the file put back the items are %q", got)
	}
}

func TestRotationKeepsTheWrappingKeyOfARestore(t *testing.T) {
	first, second := assert.Must(Open("")), assert.Must(Open(t.TempDir()))
	restored := assert.Must(first.NewRootKey(nil))
	assert.Must(second.NewRootKey(nil))
	assert.NoError(t, second.Add(assert.Must(first.Find(restored.WrappedBy))))
	if next := assert.Must(second.NewRootKey(restored)); next.WrappedBy != restored.WrappedBy {
		t.Error("the next key needs another backup")
	}
}

func TestParseRefusesWhatIsNoKeyWithoutShowingIt(t *testing.T) {
	for _, text := range []string{"", "# only this", "hunter2", linePrefix + "hunter2="} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestVerify(t *testing.T) {
	ring, now := assert.Must(Open("")), time.Now()
	key := assert.Must(ring.NewRootKey(nil))
	assert.NoError(t, ring.AddSigner(key))
	sign := func(subject string) string {
		return assert.Must(ring.Sign(key, jwt.Claims{Subject: subject, NotBefore: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Hour))}))
	}
	token := sign("me")
	parts := strings.Split(token, ".")
	for _, c := range []struct {
		token string
		key   *model.RootKey
		after time.Duration
		want  string
	}{
		{token, key, 0, "<nil>"},
		{token, key, time.Hour, "expired"},
		{token, key, -time.Hour, "not valid yet"},
		{token, nil, 0, "not signed by any key"},
		{parts[0] + "." + strings.Split(sign("you"), ".")[1] + "." + parts[2], key, 0, "does not match"},
		{"eyJhbGciOiJub25lIn0." + parts[1] + ".", key, 0, "not a JWT"},
	} {
		var claims jwt.Claims
		err := Verify(c.token, func(model.RootKeyID) *model.RootKey { return c.key }, now.Add(c.after), &claims)
		if !strings.Contains(fmt.Sprint(err), c.want) || err == nil && claims.Subject != "me" {
			t.Errorf("got %v with subject %q, want %s", err, claims.Subject, c.want)
		}
	}
}
