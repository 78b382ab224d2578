//go:build linux

package harness

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is no measure of speed.
const Patience = 60 * time.Second

// Settle is how long a test watches for something that must not happen.
const Settle = 2 * time.Second

const pollInterval = 100 * time.Millisecond

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if err := Differs(what, got, want); err != nil {
		t.Error(err)
	}
}

// Eventually polls until check passes, and ends the test if it never does.
func Eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pollInterval)
	}
}

// Throughout ends the test unless check keeps passing for the whole duration.
func Throughout(t *testing.T, d time.Duration, check func() error) {
	t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(pollInterval) {
		Must(t, check())
	}
}

// Differs returns an error unless got and want are deeply equal.
func Differs[T any](what string, got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s: got %+v, want %+v", what, got, want)
	}
	return nil
}

// Lacks returns an error unless the text holds want.
func Lacks(what, text, want string) error {
	if !strings.Contains(text, want) {
		return fmt.Errorf("no %q in %s:\n%s", want, what, text)
	}
	return nil
}

// Is returns a check that read gives want.
func Is[T any](what string, read func() (T, error), want T) func() error {
	return func() error {
		got, err := read()
		if err != nil {
			return err
		}
		return Differs(what, got, want)
	}
}

// Await waits until read returns want.
func Await[T any](t *testing.T, what string, want T, read func() T) {
	t.Helper()
	Eventually(t, func() error { return Differs(what, read(), want) })
}

// Stays checks that read keeps returning want.
func Stays[T any](t *testing.T, what string, want T, read func() T) {
	t.Helper()
	Throughout(t, Settle, func() error { return Differs(what, read(), want) })
}

// Mentions fails the test unless the text has all the words, in either case.
func Mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(strings.ToLower(text), strings.ToLower(word)) {
			t.Errorf("no %q in:\n%s", word, text)
		}
	}
}

// Refused fails the test unless there is an error that mentions the cause.
func Refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want one about %q", cause)
		return
	}
	Mentions(t, err.Error(), cause)
}

// Decode ends the test unless the text is JSON of the given type.
func Decode[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}
