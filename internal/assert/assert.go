// Package assert has the checks and waits that the tests of many packages share. Only tests import it.
package assert

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is no measure of speed.
const Patience = 30 * time.Second

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is NoError inside an expression, where it can only panic.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ErrorContains fails the test unless there is an error with the text in it.
func ErrorContains(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	switch {
	case reflect.DeepEqual(got, want):
	case fmt.Sprint(got) == fmt.Sprint(want): // such as a nil slice and an empty one
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	default:
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Eventually polls until a condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting:", what)
		}
	}
}

// Receive returns a channel's next value, and ends the test if none comes.
func Receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		t.Fatal("nothing came in", Patience)
	}
	return value
}

// Need skips the test if the machine lacks something, and fails it instead under CI, where no test may be left out.
func Need(t testing.TB, what string, lack error) {
	t.Helper()
	switch {
	case lack == nil:
	case os.Getenv("CI") != "":
		t.Fatalf("this test needs %s: %v", what, lack)
	default:
		t.Skipf("this test needs %s: %v", what, lack)
	}
}
