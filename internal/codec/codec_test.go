package codec

import (
	"reflect"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/assert"
)

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	type nested struct{ Inner *nested }
	type record struct {
		BadText string
		Many    []int
		Time    time.Time
		Zero    *int `json:",omitempty"`
		Deep    *nested
	}
	want := record{BadText: "a\xffb", Many: make([]int, 200_000), Time: time.Unix(1700000000, 123456789).UTC(), Zero: new(0)}
	for range 100 {
		want.Deep = &nested{want.Deep}
	}
	data, err := Marshal(want)
	assert.NoError(t, err)
	var got record
	assert.NoError(t, Unmarshal(data, &got))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got text %q, %d items, time %v and pointer %v", got.BadText, len(got.Many), got.Time, got.Zero)
	}
}

func TestOnlyBorrowedBytesShareTheInput(t *testing.T) {
	type message struct {
		Borrowed Borrowed
		Copied   []byte
	}
	data, err := Marshal(message{Borrowed("abc"), []byte("def")})
	assert.NoError(t, err)
	var got message
	assert.NoError(t, Unmarshal(data, &got))
	assert.Equal(t, "as read", got, message{Borrowed("abc"), []byte("def")})
	clear(data)
	assert.Equal(t, "once the input is cleared", got, message{Borrowed{0, 0, 0}, []byte("def")})
}
